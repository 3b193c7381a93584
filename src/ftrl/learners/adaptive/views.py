"""The features that each column yields for the adaptive learner."""

from ftrl.learners.settings import Views

# A cross of two columns uses the last view of each.
VIEWS: Views = {
    "numeric": ("amount", "exact12", "bin0", "bin3"),
    "mixed": ("amount", "exact12", "bin0", "bin3"),
    "date": ("date", "year", "month", "day", "hour", "weekday"),
    # Once the kind of a column's numbers is known, fewer are needed; see `ftrl.features.kinds`.
    "continuous": ("amount", "bin0", "bin3"),
    "counts": ("amount", "exact12", "bin0"),
    "levels": ("amount", "exact12"),
    "ids": ("exact12", "bin3"),
    "wide": ("amount", "bin0"),
    "very wide": ("amount",),
}
