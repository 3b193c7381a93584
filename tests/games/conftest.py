from pathlib import Path

import pytest

import ftrl

# Each of these takes seconds to compile loops of its own.
HEAVY = ["mahalanobis", "pnorm", "diagonal", "sequence", "zero", "l1", "leader", "adagrad"]
HEAVY += ["ons", "ftal", "vovk", ftrl.ONS, ftrl.FTAL, ftrl.VovkAzouryWarmuth]
HEAVY += [ftrl.AdaGrad, ftrl.FollowTheLeader]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark a case as slow if it has a heavy part among its parameters."""
    for item in items:
        if Path(__file__).parent in item.path.parents and hasattr(item, "callspec"):
            named = (x for x in item.callspec.params.values() if isinstance(x, str | type))
            if any(x in HEAVY for x in named):
                item.add_marker(pytest.mark.slow)
