import runpy
from pathlib import Path

import pytest
from shared_material import shared_data

nist = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "nist.py"))


@pytest.mark.parametrize("name", nist["SETS"])
def test_streaming_keeps_the_digits_of_householder_qr(name):
    streamed, householder = nist["median_digits"](shared_data(f"nist_strd/{name}.dat"))
    assert streamed >= householder - 0.5
