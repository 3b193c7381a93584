import runpy
import sys
from pathlib import Path

import matplotlib
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("leader_thrashes", "Follow-the-Leader: regret 99.0\nFTRL: regret 8.8"),
        ("ftrl_and_osd", "OSD: regret -"),
        ("portfolios", "online Newton step: wealth"),
        ("own_regularizer", "Hypentropy(beta=0.001): regret"),
        ("curvature", "Follow-the-Leader"),
        ("coin_betting", "coin betting"),
        ("bandits", "TsallisINF"),
        ("blend_forecasts", "RMSE: blend"),
    ],
)
@pytest.mark.slow
def test_an_example_runs_and_draws_its_picture(name, printed, tmp_path, monkeypatch, capsys):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert printed in capsys.readouterr().out
    assert (tmp_path / f"{name}.png").stat().st_size > 10_000
