"""scikit-learn estimators. They take matrices, sparse matrices, and raw data frames."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.adapters import linear_summary
from ftrl.adapters.options import Options, RegressionOptions, begin, with_loss
from ftrl.errors import FtrlError, needing
from ftrl.io.arrow.frames import to_arrow
from ftrl.io.threads import thread_count
from ftrl.model.data import data_of
from ftrl.model.model import Model
from ftrl.model.scorer import Scorer
from ftrl.model.settings import Settings
from ftrl.model.training.job import Job
from ftrl.model.training.outputs import Outputs

with needing("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, column_or_1d
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

__all__ = ["FTRLClassifier", "FTRLRegressor"]

_OF_ONE_CALL = "passes", "shuffle", "seed", "threads"  # these may change from call to call


@contextlib.contextmanager
def _finite() -> Iterator[None]:
    """The model checks each value as it reads it. Report NaN as scikit-learn's users expect."""
    try:
        yield
    except FtrlError as error:
        if "only a data frame may have missing values" in str(error):
            raise FtrlError(f"X contains NaN, infinity or a huge value: {error}") from None
        raise


@dataclass(kw_only=True, repr=False, eq=False)
class _Estimator(Options, BaseEstimator):  # type: ignore[misc]
    factors: str | None = None
    passes: int | None = None
    shuffle: bool | None = None  # None: only if the rows are sorted by something other than time
    seed: int = 0
    threads: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def coef_(self) -> Array:
        """The slope of each column of a matrix. For a data frame, see ``model_.weights()``.

        The default learner gives a dense column a curve. This is then its best straight line.
        """
        if self._learned_a_table:
            raise AttributeError("a data frame's columns have many weights: see model_.weights()")
        slopes = self._line()[0]
        return slopes.T if isinstance(self, ClassifierMixin) else slopes[:, 0]

    @property
    def intercept_(self) -> Any:
        """The constant term that goes with ``coef_``."""
        found = self._line()[1]
        return found if isinstance(self, ClassifierMixin) else found[0]

    @property
    def _learned_a_table(self) -> bool:
        schema = self.model_.core.schema
        return bool(schema.roles) and not schema.is_of_matrix

    def _line(self) -> tuple[Array, Array]:
        core = self.model_.core
        if core.schema.is_of_matrix:
            return linear_summary.slopes_and_intercept(core, self._typical)
        weights, slopes = self.model_.weights(), np.zeros((self.n_features_in_, core.state.outputs))
        for name in () if core.schema.roles else filter(str.isdigit, weights):
            slopes[int(name)] = weights[name]
        return slopes, np.zeros(core.state.outputs) + weights.get("(intercept)", 0.0)

    def _rows(self, X: Any, first: bool) -> Any:
        """Check ``X`` as scikit-learn does, and return it in the form that the model learned."""
        if not first:
            check_is_fitted(self, "model_")
        is_table = hasattr(X, "columns") and not _is_bare_matrix(X)
        if not is_table:
            X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=first, skip_check_array=True)
        if first:
            return X
        if not self._learned_a_table:
            return check_array(X, accept_sparse="csr") if is_table else X
        if is_table and hasattr(self, "feature_names_in_"):
            return X
        dense = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
        return dict(zip(self.model_.core.schema.roles, dense.T, strict=True))

    def _model_options(self, loss: str) -> dict[str, Any]:
        options = self._options()
        for name in _OF_ONE_CALL:
            del options[name]
        if self.learner == "ridge" and options.get("strength") is None:
            options["strength"] = options.pop("alpha")  # scikit-learn's name for it
        return with_loss(options, loss)

    def _model(self, X: Any, first: bool, loss: str, classes: int = 0) -> Model:
        """Return the model to go on with, or a new one that numbers classes as ``classes_``."""
        options = self._model_options(loss)
        now = Settings.of(options).options()
        if not first:
            before = getattr(self, "_first_options", now)  # version 0.1.0 did not keep them
            if changed := [name for name in now if now[name] != before.get(name, now[name])]:
                raise FtrlError(
                    f"{changed[0]} has changed since the model began, and partial_fit keeps the "
                    "model's own. Set it back, or call fit to start again"
                )
            return self.model_
        model = Model(**options)
        chosen = model.core.labels.loss
        if chosen.classifies != bool(classes) or (chosen.two_classes and classes > 2):
            target = f"{classes} classes" if classes else "a regressor"
            raise FtrlError(f"the {chosen.name} loss does not suit {target}. Leave out loss")
        names = [str(k) for k in range(classes * chosen.many_classes)]
        begin(model, X, names)
        self._first_options = now
        return model

    @_finite()
    def _learn(self, model: Model, X: Any, y: Any, weights: Any, whole: bool) -> Self:
        if not isinstance(X, dict):
            check_consistent_length(X, y)
        if weights is not None:
            weights = _check_sample_weight(weights, y, ensure_non_negative=True)
        core, passes = model.core, self.passes if whole else 1
        shuffle = None if self.shuffle and not whole else self.shuffle
        core.settings = replace(core.settings, shuffle=shuffle, passes=passes, seed=self.seed)
        if whole:
            job = Job(None, Outputs(), thread_count(self.threads), math.inf, None)
            job.do(core, data_of(X, y, weights), None, [])
            self.summary_ = core.summary
        else:
            self.summary_ = model.learn(X, y, weights, threads=self.threads)
        if model.core.schema.is_of_matrix and isinstance(X, np.ndarray):
            kept = self._typical if model is getattr(self, "model_", None) else None
            self._typical: Array = linear_summary.typical_values(kept, X)
        self.model_: Model = model
        return self


def _is_bare_matrix(frame: Any) -> bool:
    """Is this a data frame of numbers whose columns have no names? It counts as its array."""
    named = any(isinstance(name, str) for name in frame.columns)
    return not named and all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes)


def _target(estimator: Any, y: Any) -> Any:
    if y is None:
        name = type(estimator).__name__
        raise FtrlError(f"{name} requires y to be passed, but the target y is None")
    return column_or_1d(y, warn=True)


def _distinct(y: Any) -> tuple[Any, Ints]:
    """Like `numpy.unique` with its inverse, but by hashing, which is far quicker."""
    if y.dtype.kind in "biu" and len(y) and y.min() == 0 and y.max() == 1:
        return np.array([0, 1], y.dtype), y.astype(np.uint8)
    encoded = to_arrow(y).dictionary_encode()
    if encoded.null_count:
        raise FtrlError("y contains NaN or None. Leave out the rows with no class")
    places, firsts = encoded.indices.to_numpy(), np.zeros(len(encoded.dictionary), int)
    firsts[places] = np.arange(len(y))
    classes, order = np.unique(y[firsts], return_inverse=True)
    return classes, order[places]


@dataclass(kw_only=True, repr=False, eq=False)
class FTRLClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """An online classifier with the options of `ftrl.train`. ``model_`` is its `ftrl.Model`.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"site": ["a", "b"] * 20, "price": range(40)})
    >>> FTRLClassifier().fit(X, ["buy", "leave"] * 20).predict(X[:2]).tolist()
    ['buy', 'leave']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from scratch."""
        return self._fit(X, y, sample_weight, None, first=True, whole=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on with these rows, once. The first call must see or list every class."""
        return self._fit(X, y, sample_weight, classes, not hasattr(self, "model_"), whole=False)

    def _fit(self, X: Any, y: Any, weights: Any, listed: Any, first: bool, whole: bool) -> Self:
        X, (present, places) = self._rows(X, first), _distinct(_target(self, y))
        if present.dtype.kind not in "biuU":
            doubled = np.repeat(present, 3)  # so that none looks like a row's own number
            kind = type_of_target(doubled, "y", raise_unknown=True)
            if kind == "continuous":
                raise FtrlError(f"Unknown label type: {kind}. For amounts, use FTRLRegressor")
        classes = np.unique(listed) if listed is not None else present if first else self.classes_
        if not (first or np.array_equal(classes, self.classes_)):
            raise FtrlError(f"classes is {classes}, but the first call had {self.classes_}")
        if len(classes) < 2:
            raise FtrlError("y has one class at most. Give more, or list them in partial_fit")
        if len(unknown := np.setdiff1d(present, classes)):
            raise FtrlError(f"y has the class {unknown[0]!r}. List it in the first call's classes")
        loss = "logistic" if len(classes) == 2 else "softmax"
        model = self._model(X, first, loss, len(classes))
        numbers = places if len(present) == len(classes) else classes.searchsorted(present)[places]
        self._learn(model, X, numbers, weights, whole)
        self.classes_: Any = classes
        return self

    @_finite()
    def decision_function(self, X: Any) -> Array:
        """Return the scores: for two classes, that of ``classes_[1]``."""
        X, model = self._rows(X, False), self.model_
        with model.core.frozen():
            scores = Scorer(model.core, held=True).scores(X, threads=self.threads)
        if len(self.classes_) > 2:
            return scores
        return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]

    def predict(self, X: Any) -> Any:
        """Return the likeliest class of each row."""
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    @available_if(lambda self: self.loss != "hinge")  # type: ignore[untyped-decorator]
    @_finite()
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each of ``classes_``."""
        X = self._rows(X, False)
        chances = self.model_.predict(X, threads=self.threads)
        return chances if chances.ndim == 2 else np.stack([1 - chances, chances], axis=1)


@dataclass(kw_only=True, repr=False, eq=False)
class FTRLRegressor(RegressorMixin, _Estimator, RegressionOptions):  # type: ignore[misc]
    """An online regressor with the options of `ftrl.train`. ``model_`` is its `ftrl.Model`.

    >>> exact = FTRLRegressor(strength=1e-9).fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> exact.coef_.round(6).tolist(), round(float(exact.intercept_), 6)
    ([2.0], 1.0)
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # With a fixed learning rate, the score after one pass depends on that rate.
        tags.regressor_tags.poor_score = self.alpha is not None and self.learner != "ridge"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from scratch."""
        return self._fit(X, y, sample_weight, first=True, whole=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Go on with these rows, once."""
        return self._fit(X, y, sample_weight, not hasattr(self, "model_"), whole=False)

    def _fit(self, X: Any, y: Any, weights: Any, first: bool, whole: bool) -> Self:
        X = self._rows(X, first)
        y = check_array(_target(self, y), ensure_2d=False, dtype=np.float64, input_name="y")
        return self._learn(self._model(X, first, "squared"), X, y, weights, whole)

    @_finite()
    def predict(self, X: Any) -> Array:
        """Return a prediction for each row."""
        X = self._rows(X, False)
        return self.model_.predict(X, threads=self.threads)
