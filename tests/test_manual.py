"""The manual's examples run, its links lead somewhere, and it mentions every public name."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import cli, program

import ftrl
from ftrl.cli import COMMANDS, commands

ROOT = Path(__file__).parents[1]
GUIDES = sorted(ROOT.glob("docs/*.md"))
IN_A_REAL_SHELL = {"production"}  # it starts servers; see serving/test_manual_page.py
PAGES = [ROOT / "README.md", *GUIDES, *sorted(ROOT.glob("docs/benchmarks/*.md"))]


def run_shell_line(line):
    words = shlex.split(line, comments=True)
    if words[:1] == ["ftrl"]:
        result = cli(*words[1:])
    elif words[:1] == ["cat"]:  # cat FILE | ftrl ... > OUT
        result = program(*words[4 : words.index(">")], input=Path(words[1]).read_text())
    else:
        return
    assert result.status == 0, f"{line}\n{result.err}"


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", *(page for page in GUIDES if page.stem not in IN_A_REAL_SHELL)],
    ids=lambda page: page.stem,
)
def test_examples_run(page, tmp_path, monkeypatch):
    """Blocks marked `python` or `sh` run in order. Those marked `console` only illustrate."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                run_shell_line(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_reference_has_every_command_option_and_name():
    reference = (ROOT / "docs/reference.md").read_text()
    options = {
        max(option.opts, key=len)
        for name in COMMANDS
        for option in commands.get_command(None, name).params
        if option.param_type_name == "option"
    }
    wanted = [*(f"ftrl {name}" for name in COMMANDS), *options, *ftrl.__all__]
    assert [name for name in wanted if not re.search(rf"{name}\b", reference)] == []
