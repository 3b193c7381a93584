"""The features that each column yields for the adaptive learner."""

from ftrl.learners.settings import Views

# "exact12" comes right before "fine"; see `ftrl.learners.adaptive.binning`.
VIEWS: Views = {
    "numeric": ("amount", "exact12", "fine", "coarse"),
    "mixed": ("amount", "exact12", "fine", "coarse"),
    "date": ("date", "year", "month", "day", "hour", "weekday"),
    # Once the kind of a column's numbers is known, fewer are needed; see `ftrl.features.kinds`.
    "continuous": ("amount", "fine", "coarse"),
    "levels": ("amount", "exact12", "fine"),
    "flags": ("amount", "exact12"),
    "ids": ("exact12", "fine"),
    "wide": ("amount", "coarse"),
    "very wide": ("amount",),
}
