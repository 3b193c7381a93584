"""What the PyTorch and JAX adapters share: the optimizer's update, and the layer's shapes."""

import numbers
from typing import Any

import numpy as np

from ftrl._native.compile import formula
from ftrl.errors import FtrlError, require_positive
from ftrl.maths.formulas import Real, proximal_curvature, proximal_step, proximal_weight


def one_rate(rate: Any, alpha: Any, default: Any = 0.1) -> Any:
    """Return the learning rate, whether it came by the framework's name or by the paper's."""
    if rate is not None and alpha is not None:
        raise FtrlError("alpha is another name for the learning rate; give only one of the two")
    return next(value for value in (rate, alpha, default) if value is not None)


def check_settings(**settings: Any) -> None:
    """Refuse a bad setting. Schedules and traced values cannot be checked."""
    for name, value in settings.items():
        if isinstance(value, numbers.Real):
            require_positive(name, float(value), or_zero=name in ("beta", "l1", "l2"))


@formula
def proximal_update(w: Real, z: Real, rho: Real, g: Real, settings: Any) -> tuple[Real, Real, Real]:
    """Return ``w``, ``z`` and ``rho`` after one FTRL-Proximal step from any weights ``w``.

    A weight other than 0 determines its ``z``, so that is read from the weight. Under fixed
    settings this changes nothing; but initial weights are kept, and a new rate moves none.
    """
    alpha, beta, l1, l2 = settings
    pull = proximal_curvature(rho, alpha, beta, l2) * w
    dormant = z + proximal_weight(z, 1.0, l1)  # z, clipped to where the weight is 0
    z = (w > 0) * (-l1 - pull) + (w < 0) * (l1 - pull) + (w == 0) * dormant
    z, rho = proximal_step(z, rho, w, g, alpha)
    moved = proximal_weight(z, proximal_curvature(rho, alpha, beta, l2), l1)
    return (g * g != 0) * moved + (g * g == 0) * w, z, rho


def batch_shape(Q: Any, b: Any, strength: Any, metric: Any, center: Any) -> tuple[int, ...]:
    """Return the shape of the batch of problems, or refuse the argument that does not fit."""
    if b.ndim == 0:
        raise FtrlError("b must have shape (..., dim), got a scalar")
    dim, batches = b.shape[-1], {b.shape[:-1], strength.shape}
    for name, array, rank in ("Q", Q, 2), ("metric", metric, 2), ("center", center, 1):
        if array.shape[-rank:] != (dim,) * rank:
            wanted = ", ".join([str(dim)] * rank)
            raise FtrlError(f"{name} must have shape (..., {wanted}), got {tuple(array.shape)}")
        batches.add(array.shape[:-rank])
    if len(given := batches - {()}) < 2:
        return tuple(given.pop()) if given else ()
    try:
        return np.broadcast_shapes(*batches)
    except ValueError:
        raise FtrlError(
            f"the batch shapes {sorted(map(tuple, batches))} do not broadcast"
        ) from None
