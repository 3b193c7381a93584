"""From labels as written to the numbers that a loss takes, and the choice of that loss."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Flags
from ftrl.errors import FtrlError
from ftrl.features.assembly import raw_labels
from ftrl.features.roles.numbers import AMOUNT
from ftrl.io.batches import Origin, RawLabels
from ftrl.io.cells.converting import AS_CATEGORY, Notation, Wanted
from ftrl.io.cells.faults import number_fault
from ftrl.io.cells.reader import read_cells
from ftrl.io.cells.text import Texts
from ftrl.io.cells.values import as_text
from ftrl.io.limits import LARGEST_NUMBER, MOST_CLASSES
from ftrl.learners.base import Loss
from ftrl.model.settings import Settings

_YES = dict.fromkeys(["1", "true", "yes", "y", "t", "positive", "pos"], "1")
_NO = dict.fromkeys(["0", "-1", "false", "no", "n", "f", "negative", "neg"], "0")
_TRUTH = _YES | _NO
_NOT_LABELS = "a label is a list or a dict. Give each row one number or one piece of text"
_NUMBER = re.compile(r"-?\d[\d.e+-]*")
_RARE = 0.1  # if so few labels are not zero, the first rows may well lack the larger ones
_ENOUGH_TO_TELL = 10  # rows, before two whole numbers are taken for two classes


def _key(label: str) -> str:
    """Labels match whatever their letter case, and with or without a final full stop."""
    return label.casefold().removesuffix(".")


def _is_amount(word: str) -> bool:
    """Is this a number, though as a category it would be text?"""
    return bool(AMOUNT.fullmatch(word) or re.fullmatch(r"[-+]?(\d+[eE]\d+|[1-9]\d+)", word))


def _distinct(raw: RawLabels) -> tuple[list[str], np.ndarray]:
    """Return the labels that occur, and each row's place among them (-1 if it has none)."""
    present = ~np.isnan(raw.numbers)
    numbers, places = np.unique(raw.numbers[present] + 0.0, return_inverse=True)
    codes = np.full(len(present), -1) if raw.codes is None else raw.codes.copy()
    codes[present] = places + len(raw.words)
    return [*raw.words, *(f"{number:.15g}" for number in numbers.tolist())], codes


def distinct_labels(raw: RawLabels) -> list[str]:
    """Return the distinct labels."""
    names, codes = _distinct(raw)
    return [names[code] for code in np.unique(codes[codes >= 0])]


class OtherLoss(FtrlError):
    """A late label shows that the loss that was read from the first rows is wrong."""

    loss: str  # the one that fits


def labels_of(values: Any) -> RawLabels:
    """Read labels that were passed apart from their rows."""
    try:
        is_masked = hasattr(type(values), "filled")
        array = np.asarray(values.tolist() if is_masked else values)
    except ValueError:
        raise FtrlError(_NOT_LABELS) from None
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise FtrlError(f"expected one label for each row, got shape {array.shape}")
    if array.dtype.kind == "m":  # as in a table's column
        array = array / np.timedelta64(1, "s")
    if array.dtype.kind in "biuf":
        return RawLabels(array.astype(np.float64))
    is_flat = isinstance(values, list | tuple) and np.ndim(values[0]) == 0
    listed = list(values) if is_flat else array.tolist()
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(listed))}
    except TypeError:
        raise FtrlError(_NOT_LABELS) from None

    text, spans = Texts.of([as_text(value) for value in places])
    column, origin = [Wanted("", AS_CATEGORY)], Origin("", "", spans)
    table = read_cells(origin, text, spans[:, None], np.zeros(1, np.int64), column, Notation())
    distinct, rows = (
        raw_labels(table, 0),
        np.fromiter(map(places.get, listed), np.int64, len(listed)),
    )
    codes = None if distinct.codes is None else distinct.codes[rows]
    return RawLabels(distinct.numbers[rows], codes, distinct.words)


@dataclass
class Labels:
    """A model's loss and its classes.

    With two classes, ``classes`` is the positive label and then the negative one, if that has
    been seen; it is empty when they are the usual 1 and 0, true and false, or yes and no.
    """

    loss: Loss
    classes: list[str] = field(default_factory=list)
    against_the_rest: bool = False  # every label but the positive one is negative

    @classmethod
    def infer(cls, raw: RawLabels, settings: Settings, are_classes: bool = False) -> "Labels":
        """Choose the loss, if the user has not, and the classes, from the first labels.

        Labels that ``are_classes`` are never taken for amounts.
        """
        names, codes = _distinct(raw)
        used = np.unique(codes[codes >= 0]).tolist()
        labels = list({_key(names[i]): names[i] for i in reversed(used)}.values())[::-1]
        numbers = raw.numbers[~np.isnan(raw.numbers)]
        truths = {_TRUTH.get(_key(label)) for label in labels}
        usual = None not in truths and not {"0", "-1"} <= set(labels)
        amounts = len(labels) > 2 and all(map(_is_amount, raw.words))
        numeric = amounts or len(numbers) >= 0.8 * (codes >= 0).sum()
        name = settings.loss
        if name is None:
            two_codes = len(numbers) >= _ENOUGH_TO_TELL and not (numbers % 1).any()
            two_codes = are_classes or (two_codes and not _is_rare_amount(numbers))
            if settings.positive or usual or (len(labels) == 2 and (two_codes or not numeric)):
                name = "logistic"
            elif len(truths - {None}) == 2 and _mostly(codes, names):
                name, usual = "logistic", True  # the others are mistakes, and are reported
            else:
                name = "squared" if numeric and not are_classes else "softmax"
        result = cls(settings.loss_named(name))
        if settings.positive is not None and not result.loss.two_classes:
            raise FtrlError(f"--positive is for two classes, but the loss is {name}")
        if name == "softmax":
            result.classes = labels if numeric else sorted(labels)
            if len(labels) > MOST_CLASSES or (
                not settings.loss and 100 < 0.9 * len(codes) < len(labels)
            ):
                raise FtrlError(
                    f"nearly every row has a label of its own, such as {labels[0]!r}. Check --label"
                )
        elif settings.positive is not None:
            positive = labels_of([settings.positive])
            result.classes = _distinct(positive)[0][:1] or [settings.positive]
            result.against_the_rest = len(labels) > 2
        elif result.loss.two_classes and not usual and not _mostly(codes, names):
            shares = numeric and ((numbers >= 0) & (numbers <= 1)).all()
            if len(labels) == 2 and not shares:
                result.classes = (labels if numeric else sorted(labels, key=_key))[::-1]
            elif not shares:
                shown = ", ".join(map(repr, labels[:5]))
                raise FtrlError(
                    f"which label is positive, of {shown}? Give --positive, or another --loss"
                )
        return result

    @property
    def least(self) -> float:
        """The least amount that is a label."""
        return 0.0 if self.loss.name == "poisson" else -LARGEST_NUMBER

    def known_number(self, label: object) -> float | None:
        """Return one label's number, or None if it is missing or bad, or would add a class."""
        if isinstance(label, (int, float)) and not self.loss.classifies:  # the quick, usual case
            return float(label) if self.least <= label <= LARGEST_NUMBER else None
        if self.loss.many_classes and type(label) in (str, int) and str(label) in self.classes:
            return float(self.classes.index(str(label)))
        origin = Origin("", "", np.zeros(1, np.int64))
        trial = replace(self, classes=list(self.classes))
        number = float(trial.encode(labels_of([label]), origin, None, learning=True)[0])
        return None if origin.bad[0] or math.isnan(number) or trial != self else number

    def loss_that_fits(self, raw: RawLabels, unfit: Flags) -> str | None:
        """Return the loss to start again with, after a two-class model has refused some labels.

        None means that those labels are more likely mistakes.
        """
        fitting, others = raw.part(np.flatnonzero(~unfit)), raw.part(np.flatnonzero(unfit))  # type: ignore[arg-type]
        if all(map(_is_amount, raw.words)) and all(map(_NUMBER.fullmatch, self.classes)):
            numbers = fitting.numbers[~np.isnan(fitting.numbers)]
            return "squared" if np.count_nonzero(numbers) <= _RARE * len(numbers) else None
        are_words = not any(map(_NUMBER.fullmatch, [*self.classes, *distinct_labels(others)]))
        return "softmax" if self.classes and are_words else None

    def encode(self, raw: RawLabels, origin: Origin, column: str | None, learning: bool) -> Array:
        """Return each row's label as a number (NaN if missing), marking the rows with bad ones."""
        numbers, loss = raw.numbers, self.loss
        if not loss.classifies:
            if raw.codes is not None:  # true and false are numbers too
                words = [{"true": 1.0, "false": 0.0}.get(word, math.inf) for word in raw.words]
                numbers = np.where(raw.codes >= 0, np.array(words)[raw.codes], numbers)

            def written(row: int) -> object:
                is_word = raw.codes is not None and raw.codes[row] >= 0
                return raw.words[raw.codes[row]] if is_word else numbers[row]  # type: ignore[index]

            origin.refuse(
                np.abs(numbers) > LARGEST_NUMBER, lambda r: number_fault(written(r)), column
            )
            origin.refuse(
                numbers < self.least,
                lambda r: f"the count {numbers[r]:g} is negative. Correct it",
                column,
            )
            return numbers
        usual = loss.two_classes and not self.classes
        if usual and raw.codes is None:
            numbers = np.where(numbers == -1, 0.0, numbers)
            bad = (numbers < 0) | (numbers > 1)
            origin.refuse(bad, lambda row: self._unknown(f"{numbers[row]:.15g}"), column)
            return numbers
        names, codes = _distinct(raw)
        places, firsts = np.unique(np.where(origin.bad, -1, codes), return_index=True)
        meanings = np.full(len(names) + 1, math.nan)
        order = [place for place in places[np.argsort(firsts)].tolist() if place >= 0]
        met = [names[place] for place in order]  # classes join in order of appearance
        meanings[order] = (
            [self.number_of(name, learning) for name in met]
            if loss.two_classes
            else self._places(met, learning)
        )
        encoded: Array = meanings[codes]
        origin.refuse(encoded < 0, lambda row: self._unknown(names[codes[row]]), column)
        return encoded

    def _places(self, labels: list[str], learning: bool) -> list[int]:
        """Do `number_of` for labels among many classes."""
        places = {_key(known): place for place, known in enumerate(self.classes)}
        for label in labels if learning else ():
            if _key(label) not in places and len(places) < MOST_CLASSES:
                places[_key(label)] = len(self.classes)
                self.classes.append(label)
        return [places.get(_key(label), -1) for label in labels]

    def number_of(self, label: str, learning: bool) -> float:
        """Return the number for one class's label, or -1 if the model has no place for it."""
        if not self.loss.two_classes:
            return self._places([label], learning)[0]
        key, keys = _key(label), [_key(known) for known in self.classes]
        if self.against_the_rest:
            return key == keys[0]
        key, keys = _TRUTH.get(key, key), [_TRUTH.get(known, known) for known in keys] or ["1", "0"]
        if len(keys) == 1 and key != keys[0]:
            self.classes += [label] if learning else []
            return 0
        return 1 - keys.index(key) if key in keys else -1

    def _unknown(self, label: str) -> str:
        if not self.loss.two_classes:
            return f"the model has no class {label[:60]!r}, nor room for it. Correct the label"
        pair = " or ".join(map(repr, self.classes)) or "1 or 0 (true or false, yes or no)"
        return (
            f"the label {label[:60]!r} is not {pair}. Correct it, or train with --loss softmax "
            "for more classes, --loss squared for amounts, or the right --positive"
        )


def _is_rare_amount(numbers: Array) -> bool:
    """Are these nearly all zero, but for a number too large to be the code of a class?"""
    others = numbers[numbers != 0]
    is_rare = 0 < len(others) < min(_ENOUGH_TO_TELL, len(numbers) / 20)
    return bool(is_rare and abs(others[0]) >= 10)


def _mostly(codes: np.ndarray, names: list[str]) -> bool:
    """Are nearly all of these labels the usual ones, with both classes among them?"""
    truths = np.array([_TRUTH.get(_key(name), "") for name in names])[codes[codes >= 0]]
    wrong = [names[i] for i in np.unique(codes[codes >= 0]) if _key(names[i]) not in _TRUTH]
    stray_words = not any(name[:1].isdigit() for name in wrong) and (truths == "").mean() < 0.02
    return bool(stray_words and {"0", "1"} <= set(truths) and not {"0", "-1"} <= set(names))
