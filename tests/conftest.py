"""The tests that plain `pytest` leaves out, beside those that carry the mark themselves."""

import pytest

# Most start processes of their own, or compile loops that no other test needs.
SLOW = (
    "adapters/test_jax.py::test_the_decision_is_the_core_learners",
    "adapters/test_torch.py::test_the_decision_is_the_core_learners_and_passes_gradcheck[compiled",
    "cli/test_processes.py::test_a_full_disk",
    "cli/test_processes.py::test_a_kill",
    "cli/test_processes.py::test_a_read_only_install",
    "cli/test_processes.py::test_kernels_are_cached",
    "cli/test_processes.py::test_two_processes",
    "cluster/test_cluster.py::test_a_local_cluster_leaves",
    "cluster/test_cluster.py::test_four_workers",
    "cluster/test_cluster.py::test_the_command",
    "model/test_options.py::test_an_option_changes_the_model_or_is_refused[by_model",
    "model/test_options.py::test_an_option_changes_the_model_or_is_refused[by_river",
    "model/test_options.py::test_an_option_changes_the_model_or_is_refused[by_sklearn",
    "reporting/test_report.py::test_a_browser",
    "serving/test_lifecycle.py",
    "test_limits.py",
    *(
        f"test_manual.py::test_examples_run[{page}]"
        for page in ("convex-games", "dask", "ledger", "own-parts", "pytorch-and-jax", "tangents")
    ),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)


# Doctests would import it a second time, and so register another class under its name.
collect_ignore = ["outside_learner.py"]
