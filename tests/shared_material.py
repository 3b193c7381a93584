"""Reference material kept beside the checkout. Tests that need it skip when it is absent."""

import json
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_data(name):
    path = SHARED / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return path


def golden(kind):
    """The reference cases of one kind, as (input, expected) pairs for `parametrize`."""
    path = SHARED / "golden.json"
    cases = json.loads(path.read_text()) if path.exists() else []
    return [(case["input"], case["expected"]) for case in cases if case["kind"] == kind]
