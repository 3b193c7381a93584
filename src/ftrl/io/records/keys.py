"""What the scan of dicts needs from Python: the field of each key, and how to read odd values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Flags, Ints
from ftrl.io.cells.converting import AS_TEXT, Wanted
from ftrl.io.cells.values import as_bytes, listed

Record = Mapping[Any, Any]
KeyTest = Callable[[str, str], bool]  # of a key, and the column that it equals but for case

LOOSE = 1 << 32  # added to the field of a key that names its column in another case
UNUSED = -1  # the field of a key that is known and not wanted
KEY, FIELD, POSITION, VALUE = range(4)  # of a usual key; the last two are room to work in
_HUGE = 1e300  # an integer may be too large for a float
_MOST_REMEMBERED = 1 << 19  # keys
(
    STR,
    FLOAT,
    NUMPY_FLOAT,
    INT,
    NUMPY_INT,
    FLOAT32,
    LIST,
    DICT,
    NONE,
    TRUE,
    FALSE,
    TRUE_TEXT,
    FALSE_TEXT,
    PRINT,
    PLAIN_EXTRA,
    FLATTEN,
    KEYS,
    FIND,
) = range(18)


class Scanner(NamedTuple):
    objects: Ints  # the addresses of the Python objects above
    usual: Ints  # the keys that are expected, in order, each with its field
    modes: Ints  # by field, like the next two
    ids: Flags
    lost: Flags  # set once an id was a float too short for it


def flat(record: Record) -> dict[Any, Any]:
    """Name nested values by their paths, as in ``user.age``."""
    result: dict[Any, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            result.update(flat({f"{key}.{inner}": item for inner, item in value.items()}))
        else:
            result[key] = value
    return result


def _printed_as_list(value: object) -> bytes:
    return as_bytes(listed(value))


def _plain_extra(value: Any) -> float | bytes:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, Real):
        return as_bytes(value)
    return float(min(max(value, -_HUGE), _HUGE) if isinstance(value, int) else value)


def _extra_or_items(value: Any) -> float | bytes | list[bytes | None]:
    """Like `_plain_extra`, but a list gives its items and then None."""
    if not isinstance(items := listed(value), list):
        return _plain_extra(value)
    whole = (int(item) if isinstance(item, float) and item % 1 == 0 else item for item in items)
    return [*(as_bytes(item) for item in whole if item is not None and item == item), None]


def _flattened(record: object) -> dict[Any, Any] | None:
    return flat(record) if isinstance(record, Mapping) else None


_TYPES = str, float, np.float64, int, np.int64, np.float32, list, dict
_OBJECTS = *_TYPES, None, True, False, "True", "False"


class Keys(dict[Any, int | str]):
    """The field of each key: a column's place, `UNUSED`, or for any other key its name.

    Letter case is passed over, unless the key ``stands_alone``. Of two spellings in one record, the
    column's own counts. ``meet`` is told of each other key, the first time that it comes.
    """

    def __init__(
        self,
        names: Sequence[str],
        unused: Iterable[str],
        stands_alone: KeyTest | None = None,
        meet: Callable[[str], None] | None = None,
    ) -> None:
        self.apart: list[str] = []  # the keys that have stood alone
        self._stands_alone, self._meet = stands_alone, meet
        self._exact = dict.fromkeys(unused, UNUSED) | {name: i for i, name in enumerate(names)}
        self._loose = {name.casefold(): name for name in self._exact}
        super().__init__(self._exact)

    def __missing__(self, key: Any) -> int | str:
        name = as_bytes(str(key).strip()).decode()
        column = name if name in self._exact else self._loose.get(name.casefold())
        field: int | str = name if column is None else self._exact[column]
        if column is not None and column != name and isinstance(field, int) and field != UNUSED:
            if self._stands_alone and self._stands_alone(name, column):
                field = name
                self.apart.append(name)
            else:
                field += LOOSE
        if len(self) < _MOST_REMEMBERED:
            self[key] = field
        if column is None and self._meet:
            self._meet(name)
        return field


class RecordReader:
    """What the kernels need to read the ``wanted`` columns of records like ``example``.

    With ``splits_lists``, each item of a list under a key that is no column is an extra.
    """

    def __init__(
        self, wanted: Sequence[Wanted], keys: Keys, example: object, splits_lists: bool
    ) -> None:
        self.keys, self.fields = keys, np.array([keys[c.name] for c in wanted], np.int64)
        self.modes = modes = np.array([column.mode for column in wanted], np.int64)
        modes[self.fields[self.fields != np.arange(len(wanted))]] = AS_TEXT  # wanted twice
        order = list(example) if isinstance(example, Mapping) else []
        printed = _printed_as_list if any(column.canonical for column in wanted) else as_bytes
        extra = _extra_or_items if splits_lists else _plain_extra
        objects = *_OBJECTS, printed, extra, _flattened, keys, keys.__getitem__
        self._alive = order, objects
        fields = map(keys.__getitem__, order)
        usual = [
            (0, 0, 0, 0) if type(f) is str else (id(k), f, 0, 0)
            for k, f in zip(order, fields, strict=True)
        ]
        self.scanner = Scanner(
            np.array(list(map(id, objects))),
            np.array([*usual, (0, 0, 0, 0)], np.int64),
            modes,
            np.array([column.ids for column in wanted], bool),
            np.zeros(len(wanted), bool),
        )
