"""The compile cache, tried on a small copy of the package, with one process for each run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ftrl

MODULES = {
    "callee": """
from ftrl._native.compile import formula
from ftrl.errors import FtrlError

@formula
def step(x):
    return x + 1
""",
    "caller": """
from ftrl._native.compile import loop
from ftrl.callee import step

@loop
def twice(pair):
    return step(step(pair.first))
""",
    "command": '"""A help string."""',
}
SCRIPT = """
import collections, logging, ftrl.caller, ftrl.command
compiled, log = [], logging.getLogger("ftrl.compiling")
log.setLevel("INFO"), log.addFilter(compiled.append)
{before}
pair = collections.namedtuple("Pair", "{fields}")(first=1, second=50)
print(ftrl.caller.twice(pair), "compiled" if compiled else "loaded")
"""


class Site:
    """A folder with the package's decorators, three small modules, and a cache."""

    def __init__(self, folder):
        self.folder, self.package = folder, folder / "ftrl"

    def edit(self, module, old, new):
        path = self.package / f"{module}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def entries(self):
        return list((self.folder / "cache" / "kernels").iterdir())

    def run(self, before="", fields="first second", cache="cache"):
        done = subprocess.run(
            [sys.executable, "-B", "-c", SCRIPT.format(before=before, fields=fields)],
            cwd=self.folder,
            env=os.environ | {"FTRL_CACHE_DIR": cache, "PYTHONPATH": "."},
            capture_output=True,
            text=True,
        )
        return done.stdout.strip() or done.stderr


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    site, real = Site(tmp_path_factory.mktemp("site")), Path(ftrl.__file__).parent
    shutil.copytree(real / "_native", site.package / "_native", ignore=lambda *_: ["compiled"])
    for name in "__init__.py", "errors.py":
        shutil.copy(real / name, site.package)
    for name, source in MODULES.items():
        (site.package / f"{name}.py").write_text(source)
    assert site.run() == "3 compiled"
    return site


@pytest.fixture
def site(warm, tmp_path):
    return Site(shutil.copytree(warm.folder, tmp_path / "site"))


def test_an_edit_to_a_help_string_or_a_message_recompiles_nothing(site):
    site.edit("command", "A help", "Another help")
    site.edit("errors", "this needs", "this wants")
    assert site.run() == "3 loaded"


def test_an_edit_to_a_callee_recompiles_its_caller_even_if_made_during_a_run(site):
    site.entries()[0].unlink()
    upgrade = f"open('ftrl/callee.py', 'w').write({MODULES['callee'].replace('+ 1', '+ 2')!r})"
    assert site.run(before=upgrade) == "3 compiled"
    assert site.run() == "5 compiled"


def test_a_cached_kernel_runs_and_raises_without_numba_and_leaves_it_whole(site):
    site.edit(
        "caller", "    return step(", "    assert pair.first < 9, 'too big'\n    return step("
    )
    assert site.run() == "3 compiled"
    before = """
import sys
Pair = collections.namedtuple("Pair", "first second")
print(ftrl.caller.twice(Pair(2, 0)), "numba" in sys.modules)
try:
    ftrl.caller.twice(Pair(9, 0))
except AssertionError as error:
    print(error, ftrl.caller.twice(Pair(0.5, 0)))
"""
    assert site.run(before).splitlines() == ["4 False", "too big 2.5", "3 compiled"]


def test_a_record_whose_fields_have_moved_is_another_type(site):
    assert site.run(fields="second first") == "3 compiled"


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[:-900] + bytes(100) + whole[-800:]],
    ids=["emptied", "overwritten"],
)
def test_a_damaged_entry_is_compiled_again_and_replaced(site, damage):
    (entry,) = site.entries()
    entry.write_bytes(damaged := damage(entry.read_bytes()))
    assert site.run() == "3 compiled"
    assert site.entries() == [entry] and entry.read_bytes() != damaged


def test_kernels_that_came_with_the_package_are_used_until_their_source_changes(site):
    (site.folder / "cache").rename(site.package / "_native" / "compiled")
    assert site.run() == "3 loaded" and site.entries() == []
    site.edit("callee", "+ 1", "+ 2")
    assert site.run() == "5 compiled"


def test_a_cache_that_cannot_be_made_does_not_stop_a_run(site):
    assert site.run(cache=os.path.join(os.devnull, "cache")) == "3 compiled"


def test_a_full_disk_does_not_stop_a_run_or_leave_a_draft(site):
    site.entries()[0].unlink()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert site.run(before=limit) == "3 compiled"
    assert site.entries() == []


def test_a_read_only_cache_is_still_read(site):
    for path in [*site.entries(), kernels := site.entries()[0].parent]:
        path.chmod(0o555)
    try:
        assert site.run() == "3 loaded"
    finally:
        kernels.chmod(0o755)


def test_a_free_threaded_python_is_refused():
    script = "import sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1; "
    script += "import ftrl; ftrl.train"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "does not run on a free-threaded Python" in done.stderr.splitlines()[-1]
