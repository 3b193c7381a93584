import os
import shutil

import numpy as np
import pandas as pd
import pytest
from explaining_cases import LOSSES, figure, saved, slope, slopes, table, train
from helpers import cli, column

import ftrl
from ftrl import FtrlError
from ftrl.learners import tape

SPARSE = [{"alpha": 0.1}, {"learner": "adaptive"}]
EVERY = [*SPARSE, {"learner": "ridge"}]


@pytest.mark.parametrize("options", [*SPARSE, {"cross": "auto"}, {"cross": "site:size"}])
@pytest.mark.parametrize("loss", LOSSES)
def test_contributions_sum_to_the_score_behind_the_prediction(loss, options):
    model, test = train(table(300, loss), loss=loss, **options), table(5, loss, seed=1)
    test.loc[2, ["user", "size"]] = "nobody", 1e6
    for row, expected in enumerate(model.predict(test), 1):
        found = ftrl.explain(model, test, row, replay=False)
        assert sum(f.contribution for f in found.features) == pytest.approx(found.score, abs=1e-12)
        assert found.prediction == np.max(expected)
        assert f"site={test.site[row - 1]}" in [feature.name for feature in found.features]
        if loss == "logistic":
            assert found.score == pytest.approx(np.log(expected / (1 - expected)))


def deletions(rows, test, row, of_class, places, **options):
    whole = figure(train(rows, **options), test, row, of_class)
    return [whole - figure(train(rows.drop(t), **options), test, row, of_class) for t in places]


@pytest.mark.parametrize("row", [2, None])
@pytest.mark.parametrize("options", [{}, {"strength": 2.0}, {"passes": 2, "shuffle": True}])
def test_ridge_influence_is_exactly_that_of_deleting_the_row(tmp_path, options, row):
    rows, test = table(40, "squared"), table(10, "squared", seed=1)
    rows["w"], options = np.linspace(0, 3, 40), {"learner": "ridge", "weight": "w", **options}
    found = ftrl.explain(train(saved(rows, tmp_path / "a.csv"), **options), test, row)
    assert found.exact
    expected = deletions(rows, test, row, None, range(40), **options)
    assert found.influences == pytest.approx(expected, rel=1e-6, abs=1e-9)
    worst = found.suspects[0]
    held_out = train(rows.drop(worst.row - 1), **options).predict(rows)[worst.row - 1]
    assert worst.prediction == pytest.approx(held_out)


@pytest.mark.parametrize("options", [{"half_life": 20.0}, {"window": 30}])
def test_a_forgetting_ridge_weighs_rows_by_their_age(tmp_path, options):
    rows, test = table(60, "squared"), table(1, "squared", seed=1)
    found = ftrl.explain(train(saved(rows, tmp_path / "a.csv"), strength=1.0, **options), test, 1)
    ages = np.arange(60)[::-1]
    rows["w"] = 0.5 ** (ages / 20) if "half_life" in options else 1.0 * (ages < 30)
    expected = deletions(rows, test, 1, None, range(0, 60, 6), strength=1.0, weight="w")
    assert found.influences[::6] == pytest.approx(expected, rel=1e-6, abs=1e-10)


@pytest.mark.parametrize("settings", [{"strength": 2.0, "half_life": 30.0}, {"half_life": 30.0}])
def test_ridge_sensitivities_match_retraining(tmp_path, settings):
    path, test = saved(table(90, "squared"), tmp_path / "a.csv"), table(9, "squared", seed=1)
    found = slopes(ftrl.explain(train(path, **settings), test))
    for name, value in settings.items():
        expected = slope(
            lambda v, n=name: figure(train(path, **settings | {n: v}), test), value, 1e-4
        )
        assert found[name] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("loss", "options"),
    [(loss, options) for loss in LOSSES if loss != "quantile" for options in SPARSE]
    + [
        ("logistic", more)
        for more in ({"passes": 3, "cross": "none"}, {"cross": "none"}, {"ahead": 1})
    ],
)
def test_estimates_follow_real_deletions(tmp_path, loss, options):
    rows, test = table(400, loss), table(1, loss, seed=1)
    # Deleting any row grows other trees, which hides that row's own effect. They are tested apart.
    options = {"loss": loss, "passes": 1, **LOSSES[loss], **options}
    found = ftrl.explain(train(saved(rows, tmp_path / "a.csv"), **options), test, 1)
    places = [row - 1 for _, row, _ in found.rows] + list(range(5, 400, 40))
    expected = deletions(rows, test, 1, found.of_class, places, **options)
    assert not found.exact and "estimate" in found.notes[0]
    assert np.corrcoef(found.influences[places], expected)[0, 1] > 0.8
    if loss != "hinge":  # at a kink the sizes hold only for many rows together; see the next test
        assert 0.6 < np.polyfit(found.influences[places], expected, 1)[0] < 1.5


@pytest.mark.parametrize("options", SPARSE)
@pytest.mark.parametrize("loss", ["quantile", "hinge"])
def test_under_a_kink_the_estimates_hold_for_many_rows_together(loss, options):
    rows, test, options = table(3000, loss), table(6, loss, seed=1), {"loss": loss, **options}
    model, ratios = train(rows, **options), []
    for row in range(1, 7):
        found = ftrl.explain(model, test, row, training=rows)
        raising = np.argsort(-found.influences)[:30]
        real = found.score - figure(train(rows.drop(raising), **options), test, row)
        ratios.append(real / found.influences[raising].sum())
    assert 0.7 < np.median(ratios) < 1.4


@pytest.mark.parametrize("options", EVERY)
def test_flipped_labels_are_suspect_and_harmful(tmp_path, options):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"kind": [f"k{i % 10}" for i in range(600)], "y": np.arange(600) % 2})
    clean, flipped = rows.copy(), 100 + rng.choice(500, 6, replace=False)
    rows.loc[flipped, "y"] ^= 1
    found = ftrl.explain(train(saved(rows, tmp_path / "a.csv"), **options), clean, top=6)
    assert {s.row for s in found.suspects} == {r.row for r in found.rows} == set(flipped + 1)
    assert [s.label for s in found.suspects] == [rows.y[s.row - 1] for s in found.suspects]


@pytest.mark.parametrize("options", EVERY)
def test_rows_are_numbered_within_their_files_across_resumes(tmp_path, options):
    rows, test = table(300, "squared"), table(1, "squared", seed=1)
    rows["size"], rows["y"] = rows["size"].astype(object), rows["y"].astype(object)
    rows.loc[270, ["site", "user", "y"]] = test.site[0], test.user[0], 9.0
    rows.loc[210, "y"], rows.loc[220, "y"] = "bad", None
    a, b, c = (saved(rows[i : i + 100], tmp_path / f"{i}.csv") for i in (0, 100, 200))
    model = train([a, b], **options)
    model = ftrl.train(c, resume=model, shuffle=True, seed=4, passes=2, on_error="skip")
    model = ftrl.train(c, resume=model, shuffle=False, passes=1)
    found = ftrl.explain(model, test, 1)
    assert found.files == [(a, 100), (b, 100), (c, 100)]
    assert found.rows[0][:2] == found.suspects[0][:2] == (c, 71)
    assert found.influences[[210, 220]].tolist() == [0, 0]


@pytest.mark.parametrize("options", [*EVERY, {"cross": "auto"}])
def test_spilling_batches_and_threads_change_nothing(tmp_path, monkeypatch, options):
    rows, test = table(3000, "squared"), table(30, "squared", seed=1)
    whole = ftrl.explain(train(saved(rows, tmp_path / "a.csv"), **options), test, threads=1)
    monkeypatch.setattr(tape, "IN_MEMORY", 100)
    monkeypatch.setattr(tape, "SEGMENT", 2000)
    paths = [
        saved(rows[i:j], tmp_path / f"{i}.csv") for i, j in [(0, 1500), (1500, 1501), (1501, 3000)]
    ]
    cut = ftrl.explain(train(paths, **options), test, threads=2)
    assert isinstance(cut.influences, np.memmap)
    assert cut.influences == pytest.approx(whole.influences, rel=1e-5, abs=1e-11)


@pytest.mark.parametrize("options", SPARSE)
def test_a_class_that_comes_late_can_be_explained(tmp_path, options):
    rows = table(1300, "softmax")
    rows.loc[[1200, 1250], "y"] = "rare"
    model = train(saved(rows, tmp_path / "a.csv"), **options)
    found = ftrl.explain(model, rows, 1201, of_class="rare")
    assert found.rows[0].row == 1201 and found.rows[0].influence > 0
    assert found.prediction == model.predict(rows)[1200, 3]


@pytest.mark.parametrize("options", EVERY)
def test_moved_or_changed_data_is_asked_for_and_never_guessed(tmp_path, options):
    rows, test = table(100, "squared"), table(5, "squared", seed=1)
    path, moved = saved(rows, tmp_path / "a.csv"), str(tmp_path / "moved.csv")
    model = train(path, **options)
    expected = ftrl.explain(model, test, 1).influences
    shutil.copy(path, moved)
    rows.loc[50, "y"] += 1
    for edited in table(500, "squared"), rows.drop(columns="y"), rows:
        saved(edited, path)
        with pytest.raises(FtrlError, match=r"a\.csv has changed.*`training`"):
            ftrl.explain(model, test)
    with pytest.raises(FtrlError, match="does not give the model back"):
        ftrl.explain(model, test, 1, training=rows)
    assert (ftrl.explain(model, test, 1, training=moved).influences == expected).all()
    os.remove(path)
    found = ftrl.explain(model, test, 1)
    assert found.features and not found.rows and "a.csv is gone" in found.notes[0]


@pytest.mark.parametrize("options", EVERY)
def test_rows_from_memory_must_be_given_again(options):
    rows = table(60, "squared")
    X, y, model = rows.drop(columns="y"), rows.y, ftrl.Model(loss="squared", **options)
    model.learn(X[:40], y[:40])
    for row, label in zip(X[40:].to_dict("records"), y[40:], strict=True):
        model.learn_one(row, label)
    with pytest.raises(FtrlError, match=r"\(data, y\)"):
        ftrl.explain(model)
    found = ftrl.explain(model, {"site": "s1"}, training=(X, y))
    assert found.files == [("the data", 60)] and len(found.rows) == 10
    for wrong in table(60, "squared", seed=3), rows[:59], table(900, "squared"):
        with pytest.raises(FtrlError, match="does not give the model back"):
            ftrl.explain(model, training=(wrong.drop(columns="y"), wrong.y))


def test_only_ridge_can_be_traced_through_a_merge(tmp_path):
    rows, test = table(80, "squared"), table(1, "squared", seed=1)
    paths = [saved(rows[i : i + 40], tmp_path / f"{i}.csv") for i in (0, 40)]
    merged = ftrl.merge(train(path, learner="ridge") for path in paths[::-1])
    assert "came from a merge" in " ".join(ftrl.explain(merged, test, 1).notes)
    expected = ftrl.explain(train(paths, learner="ridge"), test, 1).influences
    assert ftrl.explain(merged, test, 1, training=paths).influences == pytest.approx(expected)
    with pytest.raises(FtrlError, match="merge"):
        ftrl.explain(ftrl.merge(train(path, alpha=0.1) for path in paths), test, training=paths)


def test_vw_offsets_count_as_a_contribution(tmp_path):
    (path := tmp_path / "a.vw").write_text("1 1 0.5 |a x y:2\n-1 2 -1 |a x\n1 |b z\n")
    found = ftrl.explain(ftrl.train(path, alpha=0.5), path, 2)
    assert ("(offset)", "(offset)", -1.0) in found.features and len(found.rows) == 3
    assert sum(feature.contribution for feature in found.features) == pytest.approx(found.score)


def test_the_command(tmp_path):
    rows, model, out = table(200), tmp_path / "m.ftrl", tmp_path / "rows.csv"
    rows.loc[6, "site"] = "a\x1b[2J"
    path = saved(rows, tmp_path / "a.csv")
    train(path, alpha=0.1, output=model)
    found = cli("explain", model, path, "--row", 7, "--top", 3, "--json", "-o", out).json
    assert sum(f["contribution"] for f in found["features"]) == pytest.approx(found["score"])
    influences = np.array(column(out, "influence"), float)
    assert found["rows"] == [
        {"file": path, "row": t + 1, "influence": influences[t]}
        for t in np.argsort(-np.abs(influences))[:3]
    ]
    text = cli("explain", model, path, "--row", 7).out
    assert "The training rows that" in text and "estimate" in text
    assert "a\\x1b[2J" in text and "\x1b" not in text
    assert cli("explain", model, path, "--json").json["loss"] == pytest.approx(
        figure(ftrl.load(model), path)
    )
    assert cli("explain", model, "--json").json["loss"] == pytest.approx(
        ftrl.load(model).summary.loss
    )
    for arguments, message in [
        ([path, "--row", 201], "the data has 200"),
        (["--row", 1], "holds the row"),
        ([path, "--row", 1, "--class", "a"], "many classes"),
        ([path, "-o", path], "would destroy"),
        (["-o", path], "would destroy"),
        (["--training", "-"], "read again"),
    ]:
        result = cli("explain", model, *arguments)
        assert result.status == 1 and message in result.err


def test_no_typical_row_is_named_where_none_is_known(tmp_path):
    from helpers import cli, clicks

    ftrl.train(clicks(), label="y").save(path := tmp_path / "m.ftrl")
    (model := ftrl.load(path)).learn_one(row := clicks()[0])
    model.save(path)
    (tmp_path / "row.csv").write_text("\n".join(map(",".join, [row, map(str, row.values())])))
    result = cli("explain", path, tmp_path / "row.csv", "--row", 1)
    assert "From the intercept alone it is" in result.out + result.err
