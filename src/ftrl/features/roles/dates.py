"""Columns of dates and times, which are seen through their calendar parts."""

import re

from ftrl.errors import FtrlError
from ftrl.features.roles.base import Measure, Options
from ftrl.features.roles.sample import Sample
from ftrl.io.base import TableSource
from ftrl.io.cells.converting import AS_DATE, AS_TEXT, Notation, Wanted
from ftrl.io.cells.dates import LOOKS_LIKE_A_DATE, UNKNOWN_ORDER, order_shown_by
from ftrl.io.cells.tokens import is_whole, whole_of
from ftrl.io.cells.zones import AS_WRITTEN

_IN_UTC = re.compile(r".*\d ?(Z|UTC|GMT)|1\d{15}(\d{3})?", re.IGNORECASE)
_DAY = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_YEAR_TO_HOUR = re.compile(_DAY + r"([01]\d|2[0-3])")
_CALENDAR = re.compile(_DAY + r"(\d{4}|\d{6})?")


class Date(Measure):
    name, mode, views = "date", AS_DATE, ("date", "month", "hour", "weekday")

    def claims(self, column: Sample) -> bool:
        return column.share(LOOKS_LIKE_A_DATE) >= 0.8

    def options(self, column: Sample, chosen: bool) -> Options:
        numbers = list(map(str, whole_of(column.tokens[is_whole(column.tokens)]).tolist()))
        if numbers and all(map(_YEAR_TO_HOUR.fullmatch, numbers)):
            raise FtrlError(
                f"{column.source.name}, column {column.name!r}: {numbers[0]} may be seconds since "
                "1970, or a date and an hour. Write it as in 2024-01-31 23:00"
            )
        counts = column.numeric.sum() - sum(bool(_CALENDAR.fullmatch(n)) for n in numbers)
        in_utc = column.share(_IN_UTC) >= 0.5 or 2 * counts > column.present.sum()
        zone = column.source.zone_of(column.name) or ("UTC" if in_utc else AS_WRITTEN)
        return {"lenient": not chosen, "zone": zone}

    def notation(self, column: Sample, usual: Notation) -> Notation:
        is_open = column.is_spread and usual.dates == UNKNOWN_ORDER
        return usual._replace(dates=order_shown_by(column.words)) if is_open else usual

    def prepare(self, source: TableSource, names: list[str]) -> None:
        """Let the first rows show whether day or month comes first."""
        if source.notation.dates == UNKNOWN_ORDER:
            table = source.sample([Wanted(name, AS_TEXT) for name in names])
            written = [cell.strip() for i in range(len(names)) for cell in table.texts(i).strings()]
            source.notation = source.notation._replace(dates=order_shown_by(written))
