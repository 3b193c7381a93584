"""From instants to the local clock. Both are counted in seconds since 1970."""

from datetime import UTC, datetime, tzinfo
from functools import lru_cache

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError

AS_WRITTEN = ""  # in place of a zone: each time is read on its own clock
_DAY = 86_400
_FIRST, _LAST = -6e10, 2.5e11  # the seconds that Python's dates can hold


@lru_cache(64)
def zone_named(name: str) -> tzinfo:
    """Return a zone such as Europe/Paris, or an offset such as +01:00."""
    import zoneinfo

    try:
        if name[:1] in "+-":
            return datetime.strptime(name, "%z").tzinfo or UTC
        return UTC if name == "UTC" else zoneinfo.ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        raise FtrlError(f"the time zone {name!r} is not known here. Install tzdata") from None


def name_of_zone(zone: tzinfo | str | None) -> str:
    """Return a zone's name, or `AS_WRITTEN` for a mere offset."""
    if isinstance(zone, str):
        return AS_WRITTEN if zone[:1] in "+-" else zone
    return "UTC" if zone is UTC else getattr(zone, "key", getattr(zone, "zone", None)) or AS_WRITTEN


def offset_at(instant: float, zone: str) -> float:
    """Return how many seconds a zone's clock is ahead of UTC."""
    offset = datetime.fromtimestamp(min(max(instant, _FIRST), _LAST), zone_named(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0


def local_seconds(instants: Array, zone: str) -> Array:
    """Return what a zone's clock shows at each instant.

    >>> local_seconds(np.array([0.0, 200 * 86_400.0, np.nan]), "America/Denver") % 86_400 / 3600
    array([17., 18., nan])
    """
    days, places = np.unique(np.nan_to_num(instants) // _DAY, return_inverse=True)
    early, late = (
        np.array([offset_at(day * _DAY, zone) for day in edge.tolist()])
        for edge in (days, days + 1)
    )
    offsets = early[places]
    changing = (early != late)[places] & ~np.isnan(instants)
    offsets[changing] = [offset_at(instant, zone) for instant in instants[changing].tolist()]
    local: Array = instants + offsets
    return local
