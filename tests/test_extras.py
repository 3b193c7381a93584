"""Optional packages stay unloaded until they are wanted, and a missing one is one line."""

import subprocess
import sys

import pytest

OPTIONAL = [
    "dask",
    "distributed",
    "granian",
    "jax",
    "matplotlib",
    "onnx",
    "river",
    "sklearn",
    "torch",
]
WITHOUT_THEM = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL})); "


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_importing_and_help_load_no_extra():
    code = "import sys, ftrl.cli; ftrl.cli.run(['--help']); ftrl.train, ftrl.report; "
    done = python(code + f"assert not set({OPTIONAL}) & set(sys.modules)")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("extra", ["sklearn", "river", "torch", "jax"])
def test_an_adapter_names_its_extra(extra):
    done = python(WITHOUT_THEM + f"import ftrl.adapters.{extra}")
    assert done.stderr.splitlines()[-1].endswith(f"pip install '.[{extra}]'")


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("dask", ["train", "log.csv", "--workers", "2"]),
        ("serve", ["serve", "model.ftrl"]),
        ("report", ["report", "model.ftrl"]),
    ],
)
def test_a_command_names_its_extra_in_one_line(extra, arguments):
    done = python(WITHOUT_THEM + f"import ftrl.cli; sys.exit(ftrl.cli.run({arguments}))")
    assert done.returncode == 1
    assert done.stderr.endswith(f"pip install '.[{extra}]'\n") and done.stderr.count("\n") == 1
