"""A model's vocabulary, read backwards: which strings and numbers lead to each slot."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.errors import FtrlError
from ftrl.features.indexing import CAPACITY, HAS_INTERCEPT, LONGEST_NAME
from ftrl.features.views import is_bin
from ftrl.features.vocabulary import Vocabulary
from ftrl.io.batches import Group, Origin
from ftrl.io.cells import tokens as token
from ftrl.io.cells.converting import AS_CATEGORY, NO_NUMBER_WORDS, Notation, Wanted
from ftrl.io.cells.reader import read_cells
from ftrl.io.cells.text import Texts, ends, span
from ftrl.model.onnx.graph import Steps

_SYNONYMS = [word for meaning, words in token.SYNONYMS.items() for word in (meaning, *words)]
NO_NUMBER = [*NO_NUMBER_WORDS, *token.SYNONYMS[""]]  # missing numbers
_FEW_NUMBERS = 10_000  # up to so many, 7.0 is listed beside 7


class NotExportable(FtrlError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"cannot export this model to ONNX: {reason}. Use ftrl serve for it")


class Lexicon:
    """Slots are the vocabulary's. ``none`` is one past them, for a value that has no feature."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        _, arrays = vocabulary.saved()
        self.groups, self.none = list(vocabulary.groups), len(vocabulary)
        self.owners, self.has_intercept = vocabulary.owners, bool(vocabulary.counts[HAS_INTERCEPT])
        self._is_full = len(vocabulary) >= vocabulary.counts[CAPACITY]
        self._tokens, self._text = arrays["tokens"], np.r_[arrays["text"], np.zeros(1, np.uint8)]
        self._names = np.zeros(self.none, np.int64)
        self._names[token.is_hashed(self._tokens)] = arrays["names"]
        order = vocabulary.owners.argsort(kind="stable")
        cuts = vocabulary.owners[order].searchsorted(np.arange(1, len(self.groups)))
        self._slots = dict(zip(self.groups, np.split(order, cuts), strict=True))

    def slots(self, group: Group) -> Ints:
        return self._slots.get(group, np.zeros(0, np.int64))

    def slot(self, group: Group, wanted: int) -> int:
        """Return the slot of one token, or what a new value of the group would get."""
        slots = self.slots(group)
        found = slots[self._tokens[slots] == wanted]
        if len(found):
            return int(found[0])
        return self.unseen(group) if wanted != token.OTHER else self.none

    def unseen(self, group: Group) -> int:
        return self.slot(group, token.OTHER) if self._is_full else self.none

    def pairs(self, cross: Group) -> tuple[Ints, Ints]:
        """Return the slots of a cross that the user asked for, and the two that each one pairs."""
        slots = self.slots(cross)
        slots = slots[token.is_hashed(self._tokens[slots])]
        return slots, np.stack(ends(self._names[slots]), axis=1)

    def has_words(self, group: Group) -> bool:
        tokens = self._tokens[self.slots(group)]
        return bool((token.is_short_text(tokens) & ~is_bin(tokens) | token.is_hashed(tokens)).any())

    def strings(self, group: Group, wanted: Wanted, numbers: bool) -> tuple[list[str], Ints]:
        """Return the spellings of a group's words, perhaps ``numbers`` too, and their slots."""
        slots = self.slots(group)
        tokens = self._tokens[slots]
        kept = (tokens != token.OTHER) & ~is_bin(tokens) & (numbers | ~token.is_number(tokens))
        slots, tokens = slots[kept], tokens[kept]
        hashed, names = token.is_hashed(tokens), self._names[slots]
        starts, sizes = names[hashed] >> 8, names[hashed] & 0xFF
        if (sizes >= LONGEST_NAME).any():
            raise NotExportable(f"{group.column!r} has values of {LONGEST_NAME} bytes or more")
        spelled = [
            word.strip() for word in Texts(self._text, span(starts, starts + sizes)).strings()
        ]
        spelled += [*map(token.spell, tokens[~hashed].tolist()), *_SYNONYMS]
        values = _numbers(tokens[token.is_number(tokens)])
        spelled += map(
            repr, (values if len(values) <= _FEW_NUMBERS else values[values % 1 != 0]).tolist()
        )
        spelled = list(dict.fromkeys(spelled))
        # The model's own reader says which token each spelling has.
        (text, spans), fields = Texts.of(spelled), np.zeros(1, np.int64)
        column = [wanted._replace(mode=AS_CATEGORY)]
        read = read_cells(Origin("", "", spans), text, spans[:, None], fields, column, Notation())
        if not np.isin(tokens, found := read.cells[:, 0]).all():
            raise NotExportable(f"{group.column!r} has values that cannot be written as text")
        known, order = np.flatnonzero(np.isin(found, tokens)), tokens.argsort()
        places = order[tokens[order].searchsorted(found[known])]
        return [spelled[place] for place in known.tolist()], slots[places]

    def wholes(self, group: Group) -> Steps:
        """Return the slot of each whole number, in a view that tells them apart."""
        slots = self.slots(group)
        slots = slots[token.is_number(self._tokens[slots])]
        tokens = self._tokens[slots]
        # A token drops the two lowest bits of a very large number.
        spread = np.where(token.is_whole(tokens), 0, 3)
        return self._steps(group, slots, _numbers(tokens).view(np.int64), spread)

    def bins(self, group: Group, bits: int) -> Steps:
        """Return the slot of each number's fixed bin. Zero has a bin of its own."""
        slots = self.slots(group)
        slots = slots[is_bin(self._tokens[slots])]
        firsts = (self._tokens[slots] & (1 << 12 + bits) - 1) << 52 - bits
        spread, at_zero = np.full(len(slots), (1 << 52 - bits) - 1), firsts << 1 == 0
        slots = np.r_[slots, self.slot(group, token.whole_token(0))]
        return self._steps(group, slots, np.r_[firsts + at_zero, 0], np.r_[spread - at_zero, 0])

    def _steps(self, group: Group, slots: Ints, firsts: Ints, spread: Ints) -> Steps:
        """Each slot has the floats whose bits run from its first to ``spread`` past that."""
        near, far = firsts.view(np.float64), (firsts + spread).view(np.float64)
        highs = np.nextafter(np.maximum(near, far), np.inf)
        return Steps.of_ranges(np.minimum(near, far), highs, slots, self.unseen(group))


def _numbers(tokens: Ints) -> Array:
    token.token_numbers(tokens, numbers := np.empty(len(tokens)))
    return numbers
