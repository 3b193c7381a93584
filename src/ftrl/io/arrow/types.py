"""Arrow types that the scan cannot read in place, as types that it can."""

from typing import Any

import numpy as np
import pyarrow as pa

from ftrl.io.cells.converting import AS_DATE, AS_TEXT, Notation, Wanted
from ftrl.io.cells.values import as_text
from ftrl.io.cells.zones import local_seconds

Path = tuple[int, ...]
TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_WORDS = pa.null(), pa.string(), pa.large_string(), pa.string_view()
_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType


def leaves(name: object, kind: Any, path: Path) -> list[tuple[object, Path]]:
    """Return the name of a column, or of each field inside it, and the places that lead there."""
    if not isinstance(kind, pa.StructType):
        return [(name, path)]
    fields = enumerate(kind)
    return [leaf for i, f in fields for leaf in leaves(f"{name}.{f.name}", f.type, (*path, i))]


def field_at(array: Any, path: Path) -> Any:
    """Return a field of a struct. It is missing wherever the struct is."""
    return field_at(array.flatten()[path[0]], path[1:]) if path else array


def seconds_of(array: Any, column: Wanted, notation: Notation) -> Any:
    """Return durations, or times on another clock than UTC, as NumPy's seconds. Or else None."""
    kind = array.type
    is_duration = pa.types.is_duration(kind) and notation.in_seconds
    has_zone = column.mode == AS_DATE and pa.types.is_timestamp(kind) and kind.tz
    if not (is_duration or (has_zone and (column.zone or kind.tz) != "UTC")):
        return None
    if is_duration:
        return array.view(pa.int64()).to_numpy(zero_copy_only=False) / TICKS[kind.unit]
    instants = array.view(pa.int64()).fill_null(0).to_numpy() // TICKS[kind.unit]
    missing = array.is_null().to_numpy(zero_copy_only=False)
    return local_seconds(np.where(missing, np.nan, instants), column.zone or kind.tz)


def is_list_of_values(kind: Any) -> bool:
    """Whether a type is a list of words or whole numbers."""
    if not isinstance(kind, _LISTS):
        return False
    item = kind.value_type
    item = item.value_type if pa.types.is_dictionary(item) else item
    return pa.types.is_integer(item) or item in _WORDS


def text_of(array: Any, column: Wanted) -> Any:
    """Return an array as the text that a CSV file would hold, or raise Arrow's error."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return pa.array(list(map(as_text, array.to_pylist())), pa.large_string())
        if kind.extension_name.startswith("pandas.") and column.canonical:
            return pa.array(list(map(as_text, array.to_pandas())), pa.large_string())
        return text_of(array.storage, column)
    if is_list_of_values(kind) or (isinstance(kind, _LISTS) and column.mode == AS_TEXT):
        return _as_json(array)
    return array.cast(
        pa.large_binary() if pa.types.is_fixed_size_binary(kind) else pa.large_string()
    )


def _as_json(lists: Any) -> Any:
    import pyarrow.compute as pc

    def joined(*parts: Any) -> Any:
        texts = (pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, ""))
        return pc.binary_join_element_wise(*texts)

    items = lists.flatten()
    texts = items.cast(pa.large_string())
    if not pa.types.is_integer(items.type) and not pa.types.is_floating(items.type):
        for mark in '\\"':
            texts = pc.replace_substring(texts, mark, "\\" + mark)
        texts = joined('"', texts, '"')
    edges = np.r_[0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy(), dtype=np.int64)]
    rows = pa.LargeListArray.from_arrays(edges, texts.fill_null("null"), mask=lists.is_null())
    return joined("[", pc.binary_join(rows, pa.scalar(",", pa.large_string())), "]")


def has_lost_digits(array: Any) -> bool:
    """Whether an array has floats so large that they cannot hold every whole number."""
    if not isinstance(array, np.ndarray):
        return pa.types.is_floating(array.type) and has_lost_digits(
            array.to_numpy(zero_copy_only=False)
        )
    if array.dtype.kind != "f":
        return False
    sizes = np.abs(array)
    return bool(((sizes > 2.0 ** (np.finfo(array.dtype).nmant + 1)) & (sizes < np.inf)).any())
