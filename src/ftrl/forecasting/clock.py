"""Time as a forecaster sees it: the horizon, the step between rows, the seasons, the calendar."""

import math
import re
from dataclasses import dataclass

import numpy as np

from ftrl._native.arrays import Array
from ftrl.errors import FtrlError
from ftrl.forecasting import layout as at

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
MONTH = 30.436875 * DAY  # on average
_SECONDS = {"s": 1, "min": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}
_MONTHS = {"mo": 1, "y": 12}
_ROUND_STEPS = [1, 5, 10, 30, *(MINUTE * n for n in (1, 5, 10, 15, 30)), HOUR, 3 * HOUR, 6 * HOUR]
_ROUND_STEPS += [12 * HOUR, DAY, WEEK]
_LONGEST_SEASON = 2016  # steps: a week of five minutes


@dataclass(frozen=True)
class Horizon:
    """A length of time: whole months, or seconds, or a plain number if the times are numbers.

    >>> Horizon.of("90min"), Horizon.of("1y").months
    (Horizon(length=5400.0, months=0, dated=True), 12)
    """

    length: float
    months: int = 0
    dated: bool = True

    @classmethod
    def of(cls, text: str) -> "Horizon":
        found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-zDHW]*)", text.strip())
        count, unit = (float(found[1]), found[2].lower()) if found else (0.0, "")
        if count > 0 and unit in _MONTHS and (months := count * _MONTHS[unit]).is_integer():
            return cls(months * MONTH, int(months))
        if count > 0 and (unit in _SECONDS or not unit):
            return cls(count * _SECONDS.get(unit, 1), dated=bool(unit))
        raise FtrlError(
            f"a horizon is like 30s, 30min, 6h, 7d, 2w, 1mo or 1y, or a plain number if the times "
            f"are numbers; got {text!r}"
        )


def _months_of(seconds: Array) -> np.ndarray:
    return np.floor(seconds).astype("datetime64[s]").astype("datetime64[M]")


def _seconds_of(months: np.ndarray) -> Array:
    return months.astype("datetime64[s]").astype(np.float64)


@dataclass(frozen=True)
class Clock:
    """A horizon, and the step that the times of a series usually take."""

    horizon: Horizon
    step: float  # in the units of the times

    @classmethod
    def of(cls, horizon: Horizon, times: Array, series: Array) -> "Clock":
        """Find the step from the first rows, which are in time order."""
        order = np.argsort(series, kind="stable")
        gaps = np.diff(times[order])[np.diff(series[order]) == 0]
        gaps = gaps[gaps > 0] if gaps.any() else np.array([horizon.length])
        step = float(np.quantile(gaps, 0.25, method="lower"))
        if not horizon.dated:
            return cls(horizon, float(f"{step:.9g}"))
        months = round(step / MONTH)
        if months and abs(step / MONTH - months) < 0.1 and (gaps % WEEK).any():
            return cls(horizon, months * MONTH)
        # Rows may be left out, as days without sales are, so the step is what divides the gaps.
        common = int(np.gcd.reduce(np.round(gaps).astype(np.int64)))
        if 6 * common < step:  # the times are irregular
            common = min(_ROUND_STEPS, key=lambda length: abs(math.log(length / step)))
        return cls(horizon, float(common))

    @property
    def months(self) -> int:
        """The step, if it is a whole number of months, and else 0."""
        months = round(self.step / MONTH)
        return months if self.horizon.dated and months * MONTH == self.step else 0

    @property
    def seasons(self) -> tuple[int, int]:
        """The steps in a short and in a long season; 0 where there is none."""
        if not self.horizon.dated:
            return 7, 12  # the steps may well be days or months
        year = 12 * MONTH if self.months else 52 * WEEK
        lengths = [HOUR] * (self.step < 5 * MINUTE) + [DAY, WEEK, year]
        steps = [round(length / self.step) for length in lengths if length >= 2 * self.step]
        short, long, *_ = [*(n for n in steps if n <= _LONGEST_SEASON), 0, 0]
        return short, long

    @property
    def steps_ahead(self) -> int:
        return max(round(self.horizon.length / self.step), 1)

    def counted(self, instants: Array, local_times: Array) -> Array:
        """Return the times that the horizon is measured between.

        Daily rows are a day apart even when the clocks change, so they go by the local clock.
        """
        return local_times if self.step >= DAY else instants

    def on_time(self, times: Array) -> Array:
        """Return times moved on a little, so that a reading at 9:59:58 is that of ten o'clock."""
        is_timed = self.horizon.dated and self.step < DAY
        return times + min(0.1 * self.step, 5 * MINUTE) * is_timed

    def steps(self, times: Array) -> Array:
        """Return the times in whole steps."""
        if self.months:
            return np.asarray(_months_of(times).astype(np.int64) // self.months, np.float64)
        return np.floor(self.on_time(times) / self.step + 1e-6)

    def cutoffs(self, times: Array) -> Array:
        """Return the latest time whose labels a row at each time may use."""
        if not self.horizon.months:
            cutoffs = times - self.horizon.length * (1 - 1e-9)  # 0.3 - 0.1 must reach 0.2
            return np.minimum(cutoffs, np.nextafter(times, -np.inf))
        months = _months_of(times)
        earlier = months - self.horizon.months
        same_day, end = _seconds_of(earlier) + times - _seconds_of(months), _seconds_of(earlier + 1)
        # Monthly rows may be dated at the end of the month, and 28 February follows 31 January.
        at_end = bool(self.months) & (times + DAY >= _seconds_of(months + 1))
        return np.where(at_end, end - 1, np.minimum(same_day, end - 1))

    def spell(self, time: float) -> str:
        if not self.horizon.dated:
            return f"{time:.15g}"
        return str(np.datetime64(int(time), "s")).removesuffix("T00:00:00").replace("T", " ")

    def spell_steps(self, steps: int) -> str:
        """Return a length of time as a horizon is written."""
        length = steps * self.step
        if self.months or not self.horizon.dated:
            return f"{steps * self.months}mo" if self.months else f"{length:.9g}"
        unit = next(unit for unit in ("d", "h", "min", "s") if length % _SECONDS[unit] == 0)
        return f"{length / _SECONDS[unit]:.0f}{unit}"

    def contexts(self, times: Array) -> Array:
        """Return the place of each time in the seasons and the calendar."""
        contexts = np.full((len(times), at.CONTEXTS), -1.0)
        if not self.horizon.dated:
            contexts[:, [at.SHORT, at.LONG]] = self.steps(times)[:, None] % self.seasons
            return contexts
        times = self.on_time(times)
        months = _months_of(times)
        month, day = months.astype(np.int64) % 12, (times - _seconds_of(months)) // DAY
        weekday, hour = (times // DAY + 3) % 7, times % DAY // HOUR
        if self.step < DAY:
            contexts[:, at.SHORT] = times % DAY // max(self.step, 15 * MINUTE)
            contexts[:, at.LONG], contexts[:, at.PART_OF_DAY] = 24 * weekday + hour, hour // 3
            contexts[:, at.WEEKEND], contexts[:, at.MONTH] = weekday >= 5, month
        elif self.step < WEEK:
            contexts[:, at.SHORT], contexts[:, at.LONG], contexts[:, at.DAY] = weekday, month, day
        elif not self.months:
            week = (times - _seconds_of(months.astype("datetime64[Y]"))) // WEEK
            contexts[:, at.SHORT], contexts[:, at.LONG] = np.minimum(week, 51), month
        else:
            contexts[:, at.SHORT] = month
        if self.step < WEEK:
            contexts[:, at.DATE] = 31 * month + day
            days = (_seconds_of(months + 1) - _seconds_of(months)) // DAY
            # Holidays fall on a month's first to fourth such weekday, or on the last one of May.
            nth = np.where((month == 4) & (day + 7 >= days), 4, day // 7)
            contexts[:, at.NTH_WEEKDAY] = 35 * month + 5 * weekday + nth
        return contexts
