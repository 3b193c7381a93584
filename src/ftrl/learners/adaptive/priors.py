"""Where the mechanism of each kind of group starts."""

from ftrl.io.batches import UNGROUPED, Group
from ftrl.learners.adaptive.engine import Prior

_PRIORS = {
    "intercept": Prior(0.3, follows=1.0),
    "amount": Prior(40.0, drift=6e-6, follows=0.5),
    "exact": Prior(60.0, live_factor=0.3),
    "fine": Prior(25.0),
    "coarse": Prior(25.0),
    "bin": Prior(25.0),
    "words": Prior(2.0, least=0.35),  # any weaker, and a row's new words explain all of it
}
_CATEGORY = Prior(2.5, live_factor=7.0)
_MATRIX = Prior(2.0, least=0.35)
_CROSS = Prior(40.0)


def prior_of(group: Group) -> Prior:
    """Return where a group's mechanism starts. It depends on the kind of group alone."""
    if group == UNGROUPED:
        return _MATRIX
    return _CROSS if group.crossed else _PRIORS.get(group.view.rstrip("0123456789"), _CATEGORY)
