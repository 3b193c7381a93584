"""The options that make a model a forecaster. The command line loads this, so it stays light."""

from dataclasses import dataclass

from ftrl.errors import FtrlError
from ftrl.options import names_of, option


@dataclass(frozen=True)
class Timing:
    """Where a row lies in time, and how long before it must be forecast."""

    time: str | None = option(None, "Each row's date or time.", "COLUMN")
    horizon: str | None = option(None, "How far ahead, as in 30min, 6h, 7d or 1mo.", "H")
    series: tuple[str, ...] = option((), "Which series a row belongs to.", "COLUMNS")

    def __post_init__(self) -> None:
        if self.time is None or self.horizon is None:
            raise FtrlError(
                "a forecast needs both --time COLUMN and --horizon H, as in --horizon 7d. "
                "To use a date as a feature only, give --date"
            )
        object.__setattr__(self, "time", str(self.time))
        object.__setattr__(self, "horizon", str(self.horizon))
        object.__setattr__(self, "series", names_of(self.series))
