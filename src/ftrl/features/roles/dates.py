"""Columns of dates and times, which are seen through their calendar parts."""

from ftrl.features.roles.base import Measure, Options
from ftrl.features.roles.sample import Sample
from ftrl.io.base import TableSource
from ftrl.io.cells.converting import AS_DATE, AS_TEXT, Wanted
from ftrl.io.cells.dates import LOOKS_LIKE_A_DATE, UNKNOWN_ORDER, order_shown_by


class Date(Measure):
    name, mode, views = "date", AS_DATE, ("date", "month", "hour", "weekday")

    def claims(self, column: Sample) -> bool:
        return column.share(LOOKS_LIKE_A_DATE) >= 0.8

    def options(self, column: Sample, chosen: bool) -> Options:
        return {"lenient": not chosen, "zone": column.source.zone_of(column.name)}

    def prepare(self, source: TableSource, names: list[str]) -> None:
        """Let the first rows show whether day or month comes first."""
        if source.notation.dates == UNKNOWN_ORDER:
            table = source.sample([Wanted(name, AS_TEXT) for name in names])
            written = [cell.strip() for i in range(len(names)) for cell in table.texts(i).strings()]
            source.notation = source.notation._replace(dates=order_shown_by(written))
