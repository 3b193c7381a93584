"""The manual's examples run, its links lead somewhere, and it mentions every public name."""

import io
import os
import re
import shlex
import shutil
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import program
from shown_output import brought_up_to_date, shows

import ftrl
from ftrl.cli import COMMANDS, commands, run
from ftrl.features.roles import ROLES
from ftrl.io.formats import FORMATS
from ftrl.learners.registry import LEARNERS

ROOT = Path(__file__).parents[1]
GUIDES = sorted(ROOT.glob("docs/*.md"))
IN_A_REAL_SHELL = {"production"}  # it starts servers; see serving/test_manual_page.py
PAGES = [ROOT / "README.md", *GUIDES, *sorted(ROOT.glob("docs/benchmarks/*.md"))]
BLOCK = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```(\n\n```text\n(?P<shown>.*?)^```)?", re.S | re.M
)


def run_shell_line(line):
    words = shlex.split(line, comments=True)
    if words[:1] == ["ftrl"]:
        assert run(words[1:]) == 0, line
    elif words[:1] == ["cat"]:  # cat FILE | ftrl ... > OUT
        result = program(*words[4 : words.index(">")], input=Path(words[1]).read_text())
        assert result.status == 0, f"{line}\n{result.err}"
    elif words[:1] == ["head"]:  # head -N FILE
        print(*Path(words[2]).read_text().splitlines()[: -int(words[1])], sep="\n")


def printed_by(language, code, names):
    """Run a block, and return its standard output and error as a terminal would show them."""
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    try:
        with redirect_stdout(out), redirect_stderr(out):
            if language == "python":
                exec(code, names)
            else:
                for line in code.replace("\\\n", " ").splitlines():
                    run_shell_line(line)
    finally:
        print(printed := out.buffer.getvalue().decode())
    return re.sub("(?m)^Compiling .*\n", "", printed)


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", *(page for page in GUIDES if page.stem not in IN_A_REAL_SHELL)],
    ids=lambda page: page.stem,
)
def test_examples_run(page, tmp_path, monkeypatch):
    """Blocks marked `python` or `sh` run in order. Those marked `console` only illustrate.

    A `text` block straight after one is its output. UPDATE_MANUAL=1 rewrites those that differ.
    """
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names, text = {"__name__": "__main__"}, page.read_text()

    def up_to_date(block):
        printed, shown = printed_by(block["language"], block["code"], names), block["shown"]
        if shown is None or shows(shown, printed):
            return block[0]
        return block[0].removesuffix(shown + "```") + brought_up_to_date(shown, printed) + "```"

    with patch.dict(LEARNERS), patch.dict(ROLES), patch.dict(FORMATS):  # examples add to them
        current = BLOCK.sub(up_to_date, text)
    if os.environ.get("UPDATE_MANUAL"):
        page.write_text(current)
    assert page.read_text() == current


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("RMSE 55,210 in 9.9 s\nAUC 0.72\nend\n", True),
        ("...\nAUC  0.71\n...\n", True),
        ("RMSE 65,000 in 0.1 s\n...\n", False),
        ("MAE 55,000 in 0.1 s\n...\n", False),
        ("RMSE 55,000 in 0.1 s\n", False),
        ("...\nend\n...\nAUC 0.72\n...\n", False),
    ],
)
def test_only_true_output_passes(shown, is_right):
    assert shows(shown, "RMSE 55,000 in 0.1 s\nAUC 0.72\nend\n") == is_right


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


def test_the_site_has_every_public_name_and_the_readme_every_page():
    directives = "".join(page.read_text() for page in ROOT.glob("docs/python/*.md"))
    assert [n for n in ftrl.__all__ if not re.search(rf"^::: \S+\.{n}$", directives, re.M)] == []
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in GUIDES if f"(docs/{page.name}" not in readme] == []
