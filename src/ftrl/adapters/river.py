"""River estimators. They take raw dicts, so they need no scaler or encoder before them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ftrl.adapters.options import Options, RegressionOptions, begin, with_loss
from ftrl.errors import FtrlError, needing
from ftrl.model.model import Model
from ftrl.options import option_names

with needing("river"):
    from river import base

__all__ = ["FTRLClassifier", "FTRLRegressor"]

RiverRow = dict[Any, Any]
_SIDES = {1: 1, 0: 0, -1: 0}  # True and False are among these


def _live_model(options: dict[str, Any], loss: str, classifies: bool) -> Model:
    """Return a new model. In River, the next row is the one that counts, so ``ahead`` is 1."""
    options = with_loss(options, loss) | {"shuffle": False}
    model = Model(**options)
    if model.core.labels.loss.classifies != classifies:
        raise FtrlError(f"the {options['loss']} loss is for the other kind of estimator")
    if options["ahead"] is None and getattr(model.settings.learner, "ahead", 1) is None:
        options["ahead"] = 1
        return Model(**options)
    return model


def _rows(model: Model, X: Any) -> Any:
    """Return a data frame as it is or, if its columns have come or gone, as dicts."""
    if not model.core.started or set(map(str, X.columns)) == set(model.core.schema.roles):
        return X
    return X.to_dict("records") if hasattr(X, "index") else X.to_dicts()


def _like(X: Any, values: Any) -> Any:
    """Return a column, or a dict of them, in the library of the data frame ``X``."""
    if isinstance(values, dict):
        named = values if hasattr(X, "index") else {str(k): v for k, v in values.items()}
        return type(X)(named, **({"index": X.index} if hasattr(X, "index") else {}))
    return _like(X, {"prediction": values})["prediction"]


class _FixedOptions:
    """The model is made with the estimator, so a later change of an option would be ignored."""

    def __setattr__(self, name: str, value: Any) -> None:
        if "model" in vars(self) and name in option_names(self):
            raise FtrlError(f"{name} is fixed once the model is made. Use clone({{{name!r}: ...}})")
        super().__setattr__(name, value)


@dataclass(kw_only=True, repr=False, eq=False)
class FTRLClassifier(_FixedOptions, Options, base.Classifier):
    """An online classifier with the options of `ftrl.train`. ``model`` is its `ftrl.Model`.

    It has two classes, unless ``loss`` is ``"softmax"``.

    >>> classifier = FTRLClassifier(alpha=0.5, l2=0.0)
    >>> classifier.learn_one({"site": "a"}, True)
    >>> round(classifier.predict_proba_one({"site": "a"})[True], 6)
    0.58257
    """

    def __post_init__(self) -> None:
        if self.loss == "hinge":
            raise FtrlError("River expects probabilities, which the hinge loss does not give")
        self.model = _live_model(self._options(), "logistic", classifies=True)
        self._many = self.loss == "softmax"
        self._numbers: dict[Any, int] = {}  # of the labels seen
        self._labels: list[Any] = [] if self._many else [False, True]  # by number

    @property
    def _multiclass(self) -> bool:
        return self._many

    def _number(self, label: Any) -> int:
        """Give a label that has not been seen its number."""
        if label is None or label != label:
            raise FtrlError("the label is missing. Leave out the rows with no class")
        if self._many:
            self._labels.append(label)
            return self._numbers.setdefault(label, len(self._numbers))
        free = [side for side in (0, 1) if side not in self._numbers.values()]
        if not free:
            raise FtrlError(
                f"{label!r} is a third class, after {self._labels}. "
                "For more than two, give loss='softmax'"
            )
        side = _SIDES[label] if _SIDES.get(label) in free else free[0]
        self._numbers[label], self._labels[side] = side, label
        if len(free) == 2 and label not in _SIDES:
            self._labels[1] = None  # its name is not known yet
        return side

    def _forget_after(self, count: int) -> None:
        """Forget the classes that the model did not get to, as their rows were refused."""
        for label in self._labels[count:] if self._many else ():
            del self._numbers[label]
            self._labels.pop()

    def learn_one(self, x: RiverRow, y: Any, w: float = 1.0) -> None:
        if (number := self._numbers.get(y)) is not None:
            return self.model.learn_one(x, number, w)
        try:
            self.model.learn_one(x, self._number(y), w)
        finally:
            self._forget_after(len(self.model.classes))

    def predict_proba_one(self, x: RiverRow, **_: Any) -> dict[Any, float]:
        if self._many:
            chances = self.model.predict_one(x).values() if self._labels else ()
            return dict(zip(self._labels, chances, strict=False))
        chance = self.model.predict_one(x)
        negative, positive = self._labels
        return {negative: 1.0} if positive is None else {negative: 1.0 - chance, positive: chance}

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        labels = y.to_list() if hasattr(y, "to_list") else y
        labels = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
        try:
            for label in dict.fromkeys(labels):  # classes get their numbers in order of appearance
                if label not in self._numbers:
                    self._number(label)
            places = np.fromiter(map(self._numbers.__getitem__, labels), float, len(labels))
            if self._many and len(labels) and not self.model.core.started:
                begin(self.model, X, ["0"])  # as row by row: no class before its first row
            self.model.learn(_rows(self.model, X), places, w)
        finally:
            self._forget_after(len(self.model.classes))

    def _chances(self, X: Any) -> dict[Any, Any]:
        chances = self.model.predict(_rows(self.model, X))
        if not self._many and self._labels[1] is None:
            return {self._labels[0]: np.ones(len(chances))}
        return dict(
            zip(self._labels, chances.T if self._many else [1 - chances, chances], strict=False)
        )

    def predict_proba_many(self, X: Any) -> Any:
        return _like(X, self._chances(X))

    def predict_many(self, X: Any) -> Any:
        chances = self._chances(X) or {None: np.ones(len(X))}
        labels = np.array(list(chances), None if len(set(map(type, chances))) == 1 else object)
        return _like(X, labels[np.argmax(list(chances.values()), axis=0)])


@dataclass(kw_only=True, repr=False, eq=False)
class FTRLRegressor(_FixedOptions, RegressionOptions, base.Regressor):
    """An online regressor with the options of `ftrl.train`. ``model`` is its `ftrl.Model`.

    >>> regressor = FTRLRegressor(strength=1e-9)
    >>> for x in 1.0, 2.0, 3.0:
    ...     regressor.learn_one({"x": x}, 2 * x + 1)
    >>> round(regressor.predict_one({"x": 10.0}), 4)
    21.0
    """

    def __post_init__(self) -> None:
        self.model = _live_model(self._options(), "squared", classifies=False)

    def learn_one(self, x: RiverRow, y: Any, w: float = 1.0) -> None:
        self.model.learn_one(x, y, w)

    def predict_one(self, x: RiverRow) -> Any:
        return self.model.predict_one(x)

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        self.model.learn(_rows(self.model, X), y, w)

    def predict_many(self, X: Any) -> Any:
        return _like(X, self.model.predict(_rows(self.model, X)))
