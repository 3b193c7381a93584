"""Which features a column yields, for each role and learner.

A model stores the views of its columns, so a change here affects only new models.
"""

from ftrl.features.roles import FEATURE_ROLES
from ftrl.features.views import VIEWS

# A cross of two columns uses the last view of each.
_VIEWS = {
    "adaptive": {
        "numeric": ("amount", "exact12", "bin0", "bin3"),
        "mixed": ("amount", "exact12", "bin0", "bin3"),
        "date": ("date", "year", "month", "day", "hour", "weekday"),
    },
    "proximal": {
        "numeric": ("exact4", "bin1"),
        "mixed": ("exact4", "bin1"),
        "date": ("date", "month", "hour", "weekday"),
    },
    "ridge": {
        "numeric": ("missing", "value"),
        "mixed": ("missing", "value"),
        "date": ("month", "hour", "weekday"),
    },
}
# Of a number's four views, the adaptive learner needs only these; see `ftrl.features.kinds`.
_BY_KIND = {
    "continuous": ("amount", "bin0", "bin3"),
    "counts": ("amount", "exact12", "bin0"),
    "levels": ("amount", "exact12"),
    "ids": ("exact12", "bin3"),
    "wide": ("amount", "bin0"),
    "very wide": ("amount",),
}
_FOR_EVERY_LEARNER = {"categorical": ("",), "linear": ("linear",), "text": ("words",)}


def views_for(role: str, learner: str, kind: str | None = None) -> tuple[str, ...]:
    """Return the views (see `ftrl.features.views`) through which a learner sees a column."""
    if learner == "adaptive" and kind in _BY_KIND:
        return _BY_KIND[kind]
    return _FOR_EVERY_LEARNER.get(role) or _VIEWS[learner].get(role, ())


def shown_role(role: str, views: tuple[str, ...]) -> str:
    """Return a column's role as it is shown to people."""
    return "numeric ids" if views == _BY_KIND["ids"] else role


def joint_views(ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
    """Return the views of a column whose first rows showed two models different kinds."""
    if set(theirs) <= set(ours) or not ours:
        return ours or theirs
    return tuple(view for view in _VIEWS["adaptive"]["numeric"] if view in ours + theirs)


def check_views(role: str, views: tuple[str, ...]) -> None:
    """Raise unless a saved model's column is one that this version can read."""
    fixed = _FOR_EVERY_LEARNER.get(role)
    known = views == fixed if fixed else views and all(view and view in VIEWS for view in views)
    if not known or role not in FEATURE_ROLES:
        raise ValueError(f"a column has the role {role!r} and the views {views}")
