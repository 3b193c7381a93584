"""The commands, in this process."""

import re

import pyarrow.parquet as pq
import pytest
from helpers import cli, clicks, column, csv_text, vw_file, write

import ftrl

ROWS = [{"key": f"{20000 + i:07d}", **row} for i, row in enumerate(clicks(500))]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "clicks.csv", csv_text(ROWS))
    assert cli("train", "clicks.csv", "--label", "y", "--id", "key", "-o", "m").status == 0
    return tmp_path


def test_train_reports_roles_and_figures(folder):
    result = cli("train", "clicks.csv", "--label", "y", "--ignore", "key,member", "--json")
    assert {"rows", "skipped", "features", "loss", "baseline_loss", "seconds", "auc"} <= set(
        result.json
    )
    assert result.json["loss"] < result.json["baseline_loss"]
    assert "numeric: user, price" in result.err
    assert "ignore: key, member" in result.err


def test_a_model_never_takes_the_place_of_data(folder):
    other = write(folder / "monday.csv", csv_text(ROWS[:50]))
    for command in ["train", "clicks.csv", "--label", "y"], ["merge", "m", "m"]:
        assert "holds data, not a model" in cli(*command, "-o", other).err
        assert [cli(*command, "-o", "model.vw").status for _ in range(2)] == [0, 0]
    assert other.read_text() == csv_text(ROWS[:50])


def test_a_file_given_twice_is_learned_once(folder):
    assert "Skipped" in cli("train", "clicks.csv", "clicks.csv", "--label", "y").err


def test_predictions_read_back_exactly_and_ids_as_they_came(folder):
    assert cli("predict", "m", "clicks.csv", "-o", "out.csv", "--json").json["rows"] == 500
    assert column("out.csv", "key") == [row["key"] for row in ROWS]
    assert list(map(float, column("out.csv"))) == ftrl.load("m").predict(ROWS).tolist()
    assert cli("predict", "m", "clicks.csv").out == (folder / "out.csv").read_text()
    assert (
        cli("predict", "m", write(folder / "none.csv", csv_text(ROWS).splitlines()[0])).out
        == "key,prediction\n"
    )


def test_vw_tags_are_ids(folder):
    cli("train", vw_file(folder, "1 'first | a ; -1 second| b"), "-o", "m")
    cli("predict", "m", "rows.vw", "-o", "out.csv")
    assert column("out.csv", "tag") == ["first", "second"]


def test_evaluate_inspect_and_export_agree_with_python(folder):
    model = ftrl.load("m")
    assert cli("evaluate", "m", "clicks.csv", "--json").json["loss"] == model.evaluate(ROWS).loss
    top = cli("inspect", "m", "--top", 3, "--json").json["weights"]
    assert [w["name"] for w in top] == sorted(
        model.weights(), key=lambda n: -abs(model.weights()[n])
    )[:3]
    assert top[0]["name"] in cli("inspect", "m", "--details").out
    for name in "w.csv", "w.parquet":
        cli("export", "m", "-o", name)
    assert (
        dict(zip(column("w.csv", "name"), map(float, column("w.csv", "weight")), strict=True))
        == model.weights()
    )
    table = pq.read_table("w.parquet").to_pydict()
    assert dict(zip(table["name"], table["weight"], strict=True)) == model.weights()


def test_a_useless_model_says_so(folder):
    noise = vw_file(folder, " ; ".join(f"{i % 2} | a" for i in range(100)))
    assert "no better than a constant" in cli("train", noise, "--alpha", 1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.csv --label y -o m", "cannot read missing.csv"),
        ("train clicks.csv -o m", "Give --label"),
        ("train clicks.csv --label Y2 -o m", "no column 'Y2'"),
        ("train clicks.csv --label y --cross city:town -o m", "cannot cross"),
        ("train clicks.csv --label y --numeric city -o m", "line 3, column 'city'"),
        ("train clicks.csv --label y -o clicks.csv", "would destroy"),
        ("train clicks.csv --label y -o m --predictions m", "would destroy"),
        ("train clicks.csv --label y -o nowhere/m", "folder that exists"),
        ("train clicks.csv --resume m --predictions m", "would destroy"),
        ("predict m clicks.csv -o m", "would destroy"),
        ("predict m clicks.csv -o clicks.csv", "would destroy"),
        ("predict clicks.csv m", "not an ftrl model"),
        ("export m -o m", "would destroy"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(folder, arguments, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = cli(*arguments.split())
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert message in result.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_users_text_cannot_drive_a_terminal_or_a_spreadsheet(folder):
    rows = [
        {"=a\x1b[2J": ["=1+1\x1b]0;x\x07", "b"][i % 2], "y": ["=x", "@y", "z"][i % 3]}
        for i in range(30)
    ]
    path = write(folder / "odd.csv", csv_text(rows))
    shown = cli("train", path, "--label", "y", "-o", "m").err + cli("inspect", "m").out
    assert "\x1b" not in shown
    assert "\\x1b[2J" in shown
    for output in (cli("export", "m").out, cli("predict", "m", path).out):
        assert not any(line.lstrip('"').startswith(("=", "@")) for line in output.splitlines())


def test_train_and_inspect_agree_on_crosses_and_ids(folder):
    rows = [
        {f"c{n}": f"v{i % n}" for n in range(2, 8)} | {"user": 100_001 + 300 // (i % 97 + 1)}
        for i in range(500)
    ]
    rows = [row | {"y": int(i % 6 < 2)} for i, row in enumerate(rows)]
    path = write(folder / "wide.csv", csv_text(rows))
    trained = cli("train", path, "--label", "y", "--cross", "auto", "-o", "m", "--json").json
    found = cli("inspect", "m", "--json").json
    assert trained["features"] == found["features"] > len(ftrl.load("m").core.vocabulary)
    crosses = sum(len(c["views"]) for c in found["columns"] if c["role"] == "cross")
    shown = cli("inspect", "m", "--top", 3, "--details").out
    assert len(re.findall(r" × \w+ +cross ", shown)) == 3
    assert f"({crosses - 3} crosses" in shown
    assert "numeric ids: user" in cli("train", path, "--label", "y").err


def test_lists_of_columns_are_written_alike_in_every_command(folder):
    write(folder / "f.csv", '"p,q",a,b,c,d,y\n' + "1,2,3,4,5,6\n" * 3)
    for command in "predict m clicks.csv", "diff m m clicks.csv":
        for ids in "--id key,city", "--id key --id city":
            assert cli(*f"{command} {ids}".split()).out.startswith("key,city,")
    blended = cli(*["blend", "f.csv", "--label", "y", "--id", "p,q", "--ignore", "a, b"]).out
    assert blended.startswith('"p,q",prediction,') and blended.splitlines()[0].count(",") == 4


def test_the_help_of_train_starts_with_the_common_options():
    first, *others = cli("train", "--help").out.split("\n\n")[4:]
    assert "--label" in first and "--output" in first and first.count("\n  -") < 10
    assert any(each.startswith("With --learner proximal") and "--l1" in each for each in others)


def test_no_command_has_its_summary_cut_short(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "..." not in cli("--help").out.partition("Commands:")[2]
