"""VW and LIBSVM text."""

import random

import numpy as np
import pytest
from helpers import PLAIN, same_bits, vw_file, write
from shared_material import shared_data
from sklearn.datasets import load_svmlight_file

import ftrl
from ftrl.io.cells.converting import name_tokens
from ftrl.io.cells.text import Texts
from ftrl.io.opening import open_source
from ftrl.io.reading import Reading


def test_a_vw_namespace_is_a_column(tmp_path):
    model = ftrl.train(
        [{"site": "a", "ad": "x", "y": 1}, {"site": "b", "ad": "x", "y": 0}], label="y"
    )
    predictions = model.predict(vw_file(tmp_path, "|ad x |site a ; | ad:x site:a"))
    assert predictions.tolist() == [model.predict_one({"site": "a", "ad": "x"})] * 2


def test_lines_give_the_features_that_were_written(tmp_path):
    rng, lines, expected = random.Random(0), [], []
    for _ in range(300):
        lines.append("-1")
        for namespace in "a", "bb":
            lines[-1] += f" |{namespace}"
            for _ in range(rng.randrange(40)):
                name = "".join(rng.choices("abé07", k=rng.randint(1, 30)))
                value = rng.choice(["", "", "0", "-3", "1e-3", repr(rng.gauss(0, 99))])
                lines[-1] += " " * rng.randint(1, 2) + name + (value and f":{value}")
                expected += [(namespace, name, float(value or 1))] * (value != "0")
    path = write(tmp_path / "t.vw", "\n".join(lines))
    parts = [job().features for job in open_source(path, Reading()).rows()]
    namespaces, names, values = map(list, zip(*expected, strict=True))
    assert [part.groups[member].column for part in parts for member in part.members] == namespaces
    assert [name for part in parts for name in Texts(part.text, part.spans).strings()] == names
    assert np.array_equal(np.hstack([part.tokens for part in parts]), name_tokens(names)[0])
    assert np.hstack([part.values for part in parts]).tolist() == values


def test_a_libsvm_index_is_a_name(tmp_path):
    model = ftrl.train(write(tmp_path / "a.svm", "1 0:1 2:5\n-1 1:1\n"), **PLAIN)
    alone, beside_zero = (
        model.predict(write(tmp_path / "b.svm", text))[0] for text in ("0 2:5\n", "0 2:5\n0 0:1\n")
    )
    assert alone == beside_zero > 0.6


@pytest.mark.parametrize("name", ["heart_scale", "letor_test.txt", "svmlight_classification.txt"])
def test_libsvm_files_read_as_scikit_learn_reads_them(name):
    path = shared_data(f"libsvm/{name}")
    X, y = load_svmlight_file(str(path), zero_based=True)
    options = {"loss": "squared", "alpha": 0.01}
    assert same_bits(ftrl.train(path, **options), ftrl.train(X, y, **options))


@pytest.mark.parametrize(
    "head", ["7\t-1 ", "id 7\t-1 2 ", "a:b\t-1 'tag ", "7 8 9 10\t-1 ", "1\t", "\t-1 ", "1 \t-1 t"]
)
def test_what_stands_before_a_tab_is_dropped_as_vw_drops_it(tmp_path, head):
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    workspace = vowpalwabbit.Workspace(quiet=True)
    example = workspace.parse(line := f"{head}|a x\ty")
    label = example.get_simplelabel_label()
    source = open_source(write(tmp_path / "t.vw", line), Reading())
    rows = source.sample()
    rows.origin.check()
    np.testing.assert_equal(rows.labels.numbers, [label if label < 1e38 else np.nan])
    assert (rows.weights[0], len(rows.features.tokens)) == (example.get_simplelabel_weight(), 2)
    workspace.finish_example(example)
