"""Sparse matrices whose arrays are unusual."""

import numpy as np
import pytest
from scipy import sparse

import ftrl


def matrix(seed=0):
    return sparse.random(50, 40, density=0.3, format="csr", random_state=seed)


@pytest.mark.parametrize("index", [-1, 40, 2**31 - 1])
def test_an_index_outside_the_columns_is_refused(index):
    X = matrix()
    assert X.has_canonical_format
    X.indices[-1] = index
    with pytest.raises(ftrl.FtrlError, match="outside its columns"):
        ftrl.train(X, np.arange(50) % 2, learner="proximal")


@pytest.mark.parametrize("kind", [np.int32, np.int64])
@pytest.mark.parametrize("values", [[1.0], [0.0, 1.0], [-2.0, 0.0, 1.0, 3.0]])
def test_stored_zeros_and_the_type_of_the_indices_change_nothing(kind, values):
    X, y = matrix(), np.arange(50) % 2
    X.data = np.random.default_rng(0).choice(values, X.nnz)
    X.indices, X.indptr = X.indices.astype(kind), X.indptr.astype(kind)
    X.indices.flags.writeable = False
    dicts = [{str(j): x for j, x in enumerate(row) if x} for row in X.toarray()]
    model = ftrl.train(X, y, learner="proximal")
    weights = model.weights()
    constant = next(w for name, w in weights.items() if not name.isdigit())
    expected = [constant + sum(weights[j] * x for j, x in row.items()) for row in dicts]
    assert model.scorer().scores(X)[:, 0] == pytest.approx(expected)
    assert model.feature_count == 1 + len(set().union(*dicts))
