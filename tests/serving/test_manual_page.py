"""The manual's page on production runs in a real shell, from training to a server that learns."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from shown_output import shows

import ftrl
from ftrl.serving.access import free_port

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="the page uses curl")
def test_the_page_runs(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    page = (ROOT / "docs/production.md").read_text()
    blocks = re.findall(r"^```sh\n(.*?)^```", page, re.S | re.M)
    python = shlex.quote(sys.executable)
    script = f"shopt -s expand_aliases; alias python={python} ftrl='python -m ftrl'\n"
    script += "".join(blocks).replace("8080", str(free_port("127.0.0.1", 0)))
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    command = ["bash", "-ec", script]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True) as shell:
        try:
            assert shell.wait(300) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    shown = re.search(r"cat monday.json\n```\n\n```text\n(.*?)^```", page, re.S | re.M)[1]
    assert shows(shown, (tmp_path / "monday.json").read_text() + "\n")
    model = ftrl.train(ROOT / "examples/clicks.csv", label="click")
    model.learn(ROOT / "examples/tomorrow.csv")
    served = json.loads((tmp_path / "tuesday.json").read_text())
    assert served == {"predictions": [model.predict_one({"site": "games"})]}
    assert ftrl.load(tmp_path / "clicks.ftrl").rows == model.rows + 1
