"""What `ftrl.train` does with a forecasting model."""

from typing import Any

from ftrl.errors import FtrlError
from ftrl.forecasting.forecaster import Forecaster
from ftrl.model.data import Path
from ftrl.model.model import Model
from ftrl.options import flag


def resumed(model: Model, options: dict[str, Any]) -> Model:
    """Give a model the options of a resumed run. Those that shape the model must be its own."""
    assert isinstance(model, Forecaster)
    stored = model.options()
    wanted = Forecaster(**stored | {n: value for n, value in options.items() if value is not None})
    for name, value in wanted.options().items():
        if name not in Forecaster.RUN_OPTIONS and value != stored[name]:
            raise FtrlError(
                f"the model was trained with {name} {stored[name]!r}, and a resumed run keeps "
                f"that. Leave out {flag(name)}, or train a new model"
            )
    model.adopt(wanted.settings)
    return model


def train(
    model: Model, data: Any, y: Any, weight: Any, output: Path | None, **options: Any
) -> Model:
    summary = model.learn(data, y, weight, **options)
    if not summary.rows:
        raise FtrlError(" ".join(["nothing to learn: no good row has a label.", *summary.notes]))
    if output is not None:
        model.save(output)
    return model
