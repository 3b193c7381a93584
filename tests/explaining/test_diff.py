import os
import shutil

import numpy as np
import pytest
from explaining_cases import saved, table, train
from helpers import cli, column, program

import ftrl
from ftrl import FtrlError
from ftrl.explaining import comparison


@pytest.fixture
def files(tmp_path):
    return [saved(table(200, "squared", seed), tmp_path / f"{seed}.csv") for seed in range(3)]


def assert_split(found, x00, x01, x10, x11):
    expected = [x00, x11, (x10 - x00 + x11 - x01) / 2, (x01 - x00 + x11 - x10) / 2]
    actual = [found.old, found.new, found.data, found.settings, found.interaction]
    np.testing.assert_allclose(actual, [*expected, x11 - x10 - x01 + x00], rtol=0, atol=1e-11)


PAIRS = [
    ({"alpha": 0.1}, {"alpha": 0.3, "l1": 0.5}),
    ({"alpha": 0.1}, {"learner": "adaptive", "cross": "auto"}),
    ({}, {"ahead": 1, "ignore": "user"}),
    ({"categorical": "size"}, {"numeric": "size", "passes": 2, "shuffle": True, "seed": 3}),
    ({"learner": "ridge"}, {"strength": 5.0}),
    ({"strength": 5.0}, {"learner": "ridge"}),
    ({"strength": 1.0}, {"strength": 5.0, "half_life": 50}),
    ({"learner": "ridge"}, {"alpha": 0.1, "loss": "huber", "cross": "site:user"}),
]


@pytest.mark.parametrize("settings", PAIRS)
def test_the_split_equals_four_real_retrains(files, settings):
    models = [train(data, **options) for data in (files[0], files[:2]) for options in settings]
    found = ftrl.diff(models[0], models[3], files[2])
    assert_split(found, *(model.predict(files[2]) for model in models))
    assert np.abs(found.data).max() > 0.01 and np.abs(found.settings).max() > 0.01
    assert sum(c.effect for c in found.changes) >= np.abs(found.settings).mean() - 1e-12


@pytest.mark.parametrize("settings", PAIRS)
def test_one_cause_takes_all_and_needs_only_the_models(files, settings):
    old, more_data = train(files[0], **settings[0]), train(files[:2], **settings[0])
    retuned = train(files[0], **settings[1])
    os.remove(files[0])
    found = ftrl.diff(old, more_data, files[2])
    assert (found.settings == 0).all() and (found.data == found.new - found.old).all()
    assert not found.changes and not any(column.settings for column in found.columns)
    found = ftrl.diff(old, retuned, files[2])
    assert (found.data == 0).all() and (found.settings == found.new - found.old).all()
    assert found.changes and not found.interaction.any()


def test_asking_for_what_was_inferred_is_no_change(files):
    new = train(files[1], loss="squared", shuffle=False, label="last", on_error="skip")
    assert ftrl.diff(train(files[0]), new, files[2]).method == "same settings"


def test_a_ridge_strength_needs_no_data():
    old, new = train(table(50, "squared"), strength=1.0), train(table(90, "squared"), strength=9.0)
    assert ftrl.diff(old, new, table(5, "squared")).method == "closed form"


def test_options_that_changed_on_resuming_are_settings(files):
    old = train(files[0], alpha=0.1)
    new = ftrl.train(files[1], resume=old, passes=3)
    found = ftrl.diff(old, new, files[2])
    models = old, old, ftrl.train(files[1], resume=old), new
    assert_split(found, *(model.predict(files[2]) for model in models))
    assert found.changes[0][:3] == ("passes", 1, [1, 3])


def test_each_setting_and_column_gets_its_share(files, monkeypatch):
    steps = [{"alpha": 0.1}, {"alpha": 0.3}, {"alpha": 0.3, "l2": 30.0}]
    x = np.array([[train(data, **o).predict(files[2]) for o in steps] for data in files[:2]])
    old, new = train(files[0], **steps[0]), train(files[1], **steps[2])
    monkeypatch.setattr(comparison, "SAMPLE", 30)
    found = ftrl.diff(old, new, files[2])
    assert [change.name for change in found.changes] == ["alpha", "l2"]
    effects = np.abs(np.diff(x, axis=1).mean(axis=0)).mean(axis=1)
    assert [change.effect for change in found.changes] == pytest.approx(effects)
    assert ftrl.diff(old, new, files[2], by_setting=False).changes[0].effect is None

    sites = table(200, "squared", 2).site[::8]
    weights = [train(data, **o).weights() for data in files[:2] for o in steps[::2]]
    a, b, c, d = np.array([[found[f"site={site}"] for site in sites] for found in weights])
    expected = np.abs([c - a + d - b, b - a + d - c]).mean(axis=1) / 2
    assert {c.name: c[1:] for c in found.columns}["site"] == pytest.approx(expected)


def test_a_new_column_may_have_a_role(files, tmp_path):
    wider = saved(table(200, "squared", 1).assign(shop=np.arange(200) % 3), tmp_path / "wide.csv")
    old, new = train(files[0]), train(wider, categorical="shop", cross="shop:site")
    found = ftrl.diff(old, new, wider)
    assert_split(found, *(model.predict(wider) for model in (old, old, train(wider), new)))


def test_classes_are_matched_by_name(tmp_path):
    rows = table(300, "softmax")
    paths = saved(rows[rows.y != "high"], tmp_path / "a.csv"), saved(rows, tmp_path / "b.csv")
    models = [train(path, alpha=alpha, loss="softmax") for path in paths for alpha in (0.1, 0.5)]
    for of_class in None, "middle":
        found = ftrl.diff(models[0], models[3], rows, of_class=of_class, output=tmp_path / "o.csv")
        tables = [[dict(zip(m.classes, p, strict=True)) for p in m.predict(rows)] for m in models]
        names = [of_class or max(row, key=row.get) for row in tables[3]]
        assert list(found.classes) == names == column(tmp_path / "o.csv", "class")
        assert_split(
            found, *np.array([[r.get(n, 0) for r, n in zip(t, names, strict=True)] for t in tables])
        )


def test_data_that_is_not_at_hand_is_asked_for(files, tmp_path):
    rows = table(200, "squared", 1)
    old, new = train(files[0], alpha=0.1), train(rows, alpha=0.2)
    with pytest.raises(
        FtrlError, match=r"new model learned from a pipe or from memory.*`new_data`"
    ):
        ftrl.diff(old, new, files[2])
    with pytest.raises(FtrlError, match="does not give the new model back"):
        ftrl.diff(old, new, files[2], new_data=files[2])
    expected = ftrl.diff(old, new, files[2], new_data=rows).data
    moved = shutil.move(files[0], tmp_path / "moved.csv")
    with pytest.raises(FtrlError, match=r"0\.csv is gone.*`old_data`"):
        ftrl.diff(old, new, files[2], new_data=rows)
    shutil.copy(files[1], files[0])
    with pytest.raises(FtrlError, match=r"0\.csv has changed.*`old_data`"):
        ftrl.diff(old, new, files[2], new_data=rows)
    assert (ftrl.diff(old, new, files[2], old_data=moved, new_data=files[1]).data == expected).all()


def test_a_merged_model_takes_its_data_as_given(files):
    old, new = train(files[0], alpha=0.1), ftrl.merge(train(f, alpha=0.2) for f in files[:2])
    with pytest.raises(FtrlError, match="came from a merge"):
        ftrl.diff(old, new, files[2])
    found = ftrl.diff(old, new, files[2], new_data=files[:2])
    models = old, train(files[0], alpha=0.2), train(files[:2], alpha=0.1), new
    assert_split(found, *(model.predict(files[2]) for model in models))
    assert "taken as given" in found.notes[0]


def test_the_command(files, tmp_path):
    old, new, out = (tmp_path / name for name in ("old.ftrl", "new.ftrl", "out.csv"))
    train(files[0], alpha=0.1, output=old), train(files[:2], alpha=0.2, output=new)
    expected = ftrl.diff(old, new, files[2])
    found = cli("diff", old, new, files[2], "-o", out, "--json", "--id", "user").json
    assert found["rows"] == 200 and found["changes"][0]["name"] == "alpha"
    assert found["data"]["mean_size"] == pytest.approx(np.abs(expected.data).mean())
    assert out.read_text().startswith("user,old,new,data,settings,interaction\n")
    assert np.array(column(out, "settings"), float).tolist() == expected.settings.tolist()

    piped = "site,user,size\ns1,u1,0.5\ns1,u1,1e99\n"
    result = program("diff", old, new, "-", "--on-error", "skip", input=piped)
    assert result.out.splitlines()[2] == ",,,," and "alpha" in result.err
    (empty := tmp_path / "empty.csv").write_text("site,user,size\n")
    assert cli("diff", old, new, empty).out == "old,new,data,settings,interaction\n"
    assert "would destroy" in cli("diff", old, new, files[2], "-o", files[0]).err
