"""`ftrl.report`."""

import os
from typing import Any

from ftrl.errors import FtrlError
from ftrl.forecasting.forecaster import Forecaster
from ftrl.io.opening import is_path, parts_of
from ftrl.io.output import refuse_overwriting
from ftrl.model.data import Path
from ftrl.model.history import paths_in
from ftrl.model.model import Model, load
from ftrl.reporting.page import Report


def report(
    subject: Any,
    output: Path | None = None,
    *,
    data: Any = None,
    y: Any = None,
    title: str | None = None,
    **options: Any,
) -> Report:
    """Make one self-contained HTML page, and save it as ``output`` if that is given.

    ``subject`` is a model or its path, or the result of `ftrl.diff`, `ftrl.blend` or `ftrl.play`.
    A model is scored on held-out ``data`` if there is any, with the options of `Model.evaluate`.
    """
    from ftrl.reporting import forecasts, models, results  # only a call needs the extra

    refuse_overwriting([output], [subject, *parts_of(data)])
    if is_path(subject):
        title, subject = title or os.path.basename(subject), load(subject)
    if data is None and (options or y is not None):
        raise FtrlError(f"{next(iter(options), 'y')} is for held-out data, but none is given")
    if isinstance(subject, Forecaster):
        page = forecasts.page(
            subject, None if data is None else subject.backtest(data, y, **options)
        )
    elif isinstance(subject, Model):
        refuse_overwriting([output], paths_in(subject.core.history))
        page = models.page(subject, None if data is None else subject.evaluate(data, y, **options))
    elif (kind := type(subject).__name__) not in results.PAGES:
        raise FtrlError(f"cannot report on a {kind}. Give a model, a diff, a blend or a ledger")
    elif data is not None:
        raise FtrlError("only a model's report takes held-out data")
    else:
        page = results.PAGES[kind](subject)
    result = page.report(title)
    if output is not None:
        result.save(output)
    return result
