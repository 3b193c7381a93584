"""Reports, as text and in a real browser."""

import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import ftrl
from ftrl import domains
from ftrl.cli import run
from ftrl.reporting import models
from ftrl.reporting.page import Report

HOSTILE = '<img src=x onerror="alert(1)"></table><script>alert(2)</script> $\\frac$ 日本'
LONG = "w" * 300


def table(rows, seed):
    rng = np.random.default_rng(seed)
    kind, x = rng.integers(0, 3, rows), rng.normal(size=rows)
    y = (2.0 * kind + x + rng.logistic(size=rows) > 2).astype(int)
    return pd.DataFrame({HOSTILE: np.array(["<b>", LONG, "&amp;"])[kind], "x": x, "y": y})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every kind of report, made by the command."""
    folder = tmp_path_factory.mktemp("reports")
    table(3000, 0).to_csv(folder / "old.csv", index=False)
    table(800, 1).to_csv(folder / "new.csv", index=False)
    y, noise = np.arange(500.0), np.random.default_rng(0).normal(size=(3, 500))
    forecasts = pd.DataFrame({"y": y, HOSTILE: y + noise[0], LONG: y + 2 * noise[1], "c": y + 3})
    forecasts.to_csv(folder / "forecasts.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in [
            "train old.csv --label y -o adaptive.ftrl",
            "train old.csv --label y --alpha 0.1 -o old.ftrl",
            "train old.csv new.csv --label y --alpha 0.3 -o new.ftrl",
            "train old.csv --label x -o amount.ftrl",
            "train old.csv --label y --loss softmax -o classes.ftrl",
            "report amount.ftrl -o amount.html",
            "report classes.ftrl new.csv -o classes.html",
            "report adaptive.ftrl -o adaptive.html",
            "report old.ftrl new.csv -o proximal.html",
            "report new.ftrl new.csv --old old.ftrl -o diff.html",
            "report forecasts.csv --label y -o blend.html",
        ]:
            assert run(command.split()) == 0
    return folder


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_context(offline=True)


# For each chart: its width, and the length of its longest coloured line.
MEASURE_CHARTS = """() => [...document.querySelectorAll("svg")].map(svg => [
    svg.getBoundingClientRect().width,
    Math.max(...[...svg.querySelectorAll("path")]
        .filter(path => getComputedStyle(path).stroke == "rgb(43, 108, 184)")
        .map(path => path.getTotalLength()))])"""


@pytest.mark.parametrize("width", [340, 1200])
@pytest.mark.parametrize(
    ("name", "charts"),
    [("adaptive", 4), ("proximal", 5), ("amount", 2), ("classes", 2), ("diff", 2), ("blend", 1)],
)
def test_a_browser_draws_the_charts_offline_and_runs_nothing(browser, folder, name, charts, width):
    page, events, address = browser.new_page(), [], (folder / f"{name}.html").as_uri()
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: events.append(request.url))
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(address)
    assert events == [address]
    assert page.locator("script, img").count() == 0
    assert HOSTILE in page.inner_text("body")
    for media in "screen", "print":
        page.emulate_media(media=media)
        drawn = page.evaluate(MEASURE_CHARTS)
        assert len(drawn) == charts
        assert all(size > 250 and line > 100 for size, line in drawn)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()


class Text(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.parts, self.tags = [], set()
        self.handle_data = self.parts.append
        self.handle_starttag = lambda name, _: self.tags.add(name)
        self.feed(page)

    def after(self, name):
        return float(self.parts[self.parts.index(name) + 1].replace(",", "").replace("−", "-"))


def test_the_figures_are_those_of_the_held_out_rows_and_the_certificate(folder):
    model, text = ftrl.load(folder / "old.ftrl"), Text((folder / "proximal.html").read_text())
    rows = table(800, 1)
    p = model.predict(rows)
    assert text.after("Log loss") == pytest.approx(-np.log(np.where(rows.y, p, 1 - p)).mean(), 1e-3)
    assert text.after("regret") <= ftrl.certificate(model).linear_regret


def test_the_plots_count_what_scikit_learn_counts(folder):
    rows = table(800, 1)
    model = ftrl.load(folder / "old.ftrl")
    p, (cuts, taken, found) = model.predict(rows), np.array(model.evaluate(rows).plots["ranking"]).T
    assert [[(p >= cut).sum(), rows.y[p >= cut].sum()] for cut in cuts] == np.c_[
        taken, found
    ].tolist()
    model = ftrl.load(folder / "classes.ftrl")
    shown = model.evaluate(rows).plots["confusion"]
    predicted = np.array(model.classes)[model.predict(rows).argmax(axis=1)]
    expected = confusion_matrix(rows.y.astype(str), predicted, labels=shown["classes"])
    assert shown["rows"] == expected.tolist()
    model = ftrl.load(folder / "amount.ftrl")
    bands = np.array(model.evaluate(rows).plots["bands"])
    in_order = rows.x.to_numpy()[model.predict(rows).argsort(kind="stable")]
    assert bands[:, 1] == pytest.approx(in_order.reshape(len(bands), -1).mean(axis=1))


def test_only_rows_whose_order_matters_are_charted_over_time():
    steady = table(8000, 0)
    drifting = steady.assign(y=steady.y ^ (steady.index > 6000))
    for rows, shuffle, drawn in (steady, False, 0), (drifting, False, 1), (drifting, True, 0):
        page = ftrl.report(ftrl.train(rows, label="y", alpha=0.1, shuffle=shuffle))
        assert page.html.count("Over time") == drawn


def test_the_learning_curve_goes_on_across_resumes(folder):
    resumed = ftrl.train(folder / "new.csv", resume=folder / "old.ftrl")
    whole = ftrl.train([folder / "old.csv", folder / "new.csv"], label="y", alpha=0.1)
    assert models._curve(resumed)[-1, :2] == pytest.approx([3800, 3800 * whole.summary.loss])


def single_rows():
    model = ftrl.Model()
    for y in 0, 1:
        model.learn_one({"a": "b"}, y)
    return model


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make",
    [
        single_rows,
        lambda: ftrl.train(table(1, 0), label="y"),
        lambda: ftrl.train(table(500, 0), label=HOSTILE),
        lambda: ftrl.train(table(500, 0), label="x", learner="ridge"),
        lambda: ftrl.train(table(500, 0).assign(x=1e25), label="x", loss="squared"),
        lambda: ftrl.merge(*(ftrl.train(table(300, i), label="y", alpha=0.1) for i in (0, 1))),
        lambda: ftrl.blend([[1.0, 2.0]], [None]),
        lambda: ftrl.play(ftrl.Hedge(3), np.random.default_rng(0).random((50, 3))),
    ],
)
def test_odd_subjects_still_read_well(make):
    text = Text(ftrl.report(make()).html)
    assert "h2" in text.tags and not text.tags & {"img", "script"}
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(text.parts))


def test_notebook_displays_keep_names_as_text(folder):
    old, new, rows = ftrl.load(folder / "old.ftrl"), folder / "new.ftrl", folder / "new.csv"
    explanation = ftrl.explain(old, rows, 1)
    for shown in old, explanation:
        text = Text(shown._repr_html_())
        assert any(part.startswith(HOSTILE) for part in text.parts) and "img" not in text.tags
    assert Text(ftrl.diff(old, new, rows)._repr_html_()).after("alpha") == 0.1
    assert "untrained" in ftrl.Model()._repr_html_()
    ledger = ftrl.play(ftrl.AdaGrad(domains.Ball(2, 1.0)), np.ones((9, 2)))
    assert Text(ledger._repr_html_()).after("regret") == pytest.approx(ledger.regret(), 1e-3)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("report old.ftrl -o old.ftrl", "would destroy"),
        ("report old.ftrl -o old.csv", "would destroy"),
        ("report old.csv", "not an ftrl model"),
        ("report new.ftrl --old old.ftrl", "a diff takes"),
        ("report old.ftrl --convex", "goes with --label"),
    ],
)
def test_mistakes_are_refused(folder, monkeypatch, capsys, command, message):
    monkeypatch.chdir(folder)
    assert run(command.split()) != 0
    assert message in capsys.readouterr().err


def test_a_page_is_not_saved_under_the_name_of_a_pdf(tmp_path):
    with pytest.raises(ftrl.FtrlError, match="print the page"):
        Report("<p>").save(tmp_path / "r.PDF")
    assert not list(tmp_path.iterdir())
