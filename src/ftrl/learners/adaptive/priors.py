"""Where the mechanism of each kind of group starts."""

from ftrl.io.batches import UNGROUPED, Group
from ftrl.learners.adaptive.engine import Prior

_PRIORS = {
    "intercept": Prior(0.3, follows=1.0),
    # A slope outlasts a change of level, so it starts freer than the steps of a few bins do.
    "amount": Prior(10.0, drift=6e-6, follows=0.25, live_factor=4.0),
    "exact": Prior(60.0, live_factor=0.3),
    "fine": Prior(25.0),
    "coarse": Prior(100.0, live_factor=0.25),
    "bin": Prior(25.0),
    "words": Prior(2.0, least=0.35),  # any weaker, and a row's new words explain all of it
}
_FIRST_EDITION_AMOUNT = Prior(40.0, drift=6e-6, follows=0.5)
_CATEGORY = Prior(2.5, live_factor=7.0)
_MATRIX = Prior(2.0, least=0.35)
_CROSS = Prior(40.0)


def prior_of(group: Group, edition: int) -> Prior:
    """Return where a group's mechanism starts. It depends on the kind of group alone."""
    if group == UNGROUPED:
        return _MATRIX
    if edition == 1 and group.view == "amount" and not group.crossed:
        return _FIRST_EDITION_AMOUNT
    return _CROSS if group.crossed else _PRIORS.get(group.view.rstrip("0123456789"), _CATEGORY)
