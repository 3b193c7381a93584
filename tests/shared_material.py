"""The golden cases, and public data kept beside the checkout, without which its tests skip."""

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
    """The cases of one kind, computed at 50 digits, as (input, expected) pairs."""
    cases = json.loads(Path(__file__).with_name("golden.json").read_text())
    return [(case["input"], case["expected"]) for case in cases if case["kind"] == kind]
