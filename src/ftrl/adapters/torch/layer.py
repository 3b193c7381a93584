"""The quadratic FTRL decision as a differentiable layer."""

# mypy: disable-error-code="no-untyped-call"
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ftrl._native.simd import padded
from ftrl.adapters.gradients import batch_shape, check_settings
from ftrl.adapters.torch.memory import in_memory
from ftrl.errors import FtrlError
from ftrl.quadratic.batch import decide_each, differentiate_each
from ftrl.quadratic.factor import TOP
from ftrl.tangents import response

RANKS = 2, 1, 0, 2, 1  # of Q, b, strength, metric and center, in one problem
WIDEST_COMPILED = 256  # beyond this, LAPACK's blocked factorisation is the faster
NOT_DEFINITE = "strength * metric + Q must be finite and positive definite, in every problem"


def decision(Q: Any, b: Any, strength: Any = 1.0, metric: Any = None, center: Any = None) -> Tensor:
    """Return the x that minimises ``x'Qx/2 + b'x + strength/2 (x - center)' metric (x - center)``.

    ``Q`` and ``metric`` have shape ``(..., dim, dim)``, ``b`` and ``center`` ``(..., dim)``, and
    ``strength`` ``(...)``; the leading axes broadcast. The result is differentiable in all five,
    forward and reverse. ``metric`` defaults to the identity and ``center`` to 0.
    """
    check_settings(strength=strength)
    device, dtype = None, torch.float32
    for part in center, metric, b, Q:
        if isinstance(part, Tensor):
            device, dtype = part.device, torch.promote_types(dtype, part.dtype)
    if metric is None or center is None:
        dim = (np.shape(b) or (0,))[-1]
        metric = torch.eye(dim, dtype=dtype, device=device) if metric is None else metric
        center = torch.zeros(dim, dtype=dtype, device=device) if center is None else center
    parts = Q, b, strength, metric, center
    inputs = [_tensor(part, dtype, device) for part in parts]
    batch, dim = batch_shape(*inputs), inputs[1].shape[-1]
    if 0 < dim <= WIDEST_COMPILED and 0 not in batch and in_memory(*inputs):
        counts = [part.numel() // dim**rank for part, rank in zip(inputs, RANKS, strict=True)]
        # The kernel factors every problem, and knows only whole batches and shared inputs.
        if set(counts) <= {1, math.prod(batch)} and max(counts[0], *counts[2:4]) == max(counts):
            return _Compiled.apply(batch, *inputs)  # type: ignore[no-any-return]
    return _Portable.apply(*inputs)[0]  # type: ignore[no-any-return]


def _tensor(part: Any, dtype: torch.dtype, device: Any) -> Tensor:
    if isinstance(part, Tensor) and part.dtype == dtype and part.device == device:
        return part
    return torch.as_tensor(part, dtype=dtype, device=device)


def _as_matrices(parts: Any) -> list[Any]:
    """Make the vectors columns and the strength 1 by 1, as the shared formulas take them."""
    axes = ((..., *[None] * (2 - rank)) for rank in RANKS)
    return [None if part is None else part[axis] for part, axis in zip(parts, axes, strict=True)]


def _solve(root: Tensor, v: Tensor) -> Any:
    half = torch.linalg.solve_triangular(root, v, upper=False)
    return torch.linalg.solve_triangular(root.mT, half, upper=True)


def _solver(inputs: Any, root: Tensor | None = None) -> Callable[[Tensor], Any]:
    """Return a solver with H. Without a ``root`` it is a decision, so it can be differentiated."""
    Q, _, strength, metric, _ = inputs
    if root is not None:
        return lambda v: _solve(root, v)
    return lambda v: decision(Q, -v[..., 0], strength, metric)[..., None]


def _tangent(inputs: Any, x: Tensor, moves: Any) -> Any:
    _, _, strength, metric, center = _as_matrices(inputs)
    x = x[..., None]
    pull = response.joint_pull(x, strength, metric, center, _as_matrices(moves))
    return -_solver(inputs)(pull)[..., 0]


def _gradients(inputs: Any, x: Tensor, p: Tensor, needs: Any) -> tuple[Any, ...]:
    """Return the five gradients, given ``p = H^-1 xbar``. Autograd sums what was broadcast."""
    Q, _, strength, metric, center = _as_matrices(inputs)
    x, weigh = x[..., None], response.symmetric(metric).matmul
    offset = x - center
    ds, dm = response.strength_and_center_adjoints(p, offset, strength, weigh)
    dQ = _curvature_adjoint(Q, p, x) if needs[0] else None
    dM = _curvature_adjoint(metric, strength * p, offset) if needs[3] else None
    return dQ, -p[..., 0], ds, dM, dm[..., 0]


def _curvature_adjoint(matrix: Tensor, p: Tensor, x: Tensor) -> Any:
    if matrix.ndim == 2 < p.ndim:  # shared by the batch: one product sums over it
        p, x = (v.reshape(-1, len(matrix)).mT for v in (p, x))
    return response.curvature_adjoint(p, x)


class _Portable(torch.autograd.Function):
    """The layer in PyTorch's own operations, for any device and any transform."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*inputs: Any) -> tuple[Tensor, Tensor]:
        Q, b, strength, metric, center = _as_matrices(inputs)
        try:
            root = torch.linalg.cholesky(response.symmetric(Q + strength * metric))
        except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
            raise FtrlError(NOT_DEFINITE) from None
        x = _solve(root, strength * (response.symmetric(metric) @ center) - b)
        return x[..., 0].clone(), root

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.mark_non_differentiable(output[1])
        ctx.save_for_backward(*inputs, *output)
        ctx.save_for_forward(*inputs, *output)

    @staticmethod
    def jvp(ctx: Any, *moves: Any) -> tuple[Tensor, None]:
        *inputs, x, _ = ctx.saved_tensors
        return _tangent(inputs, x, moves), None

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        *inputs, x, root = ctx.saved_tensors
        p = _solver(inputs, None if torch.is_grad_enabled() else root)(gradients[0][..., None])
        return _gradients(inputs, x, p, ctx.needs_input_grad)


def _flat(tensor: Tensor, *shape: int) -> Any:
    return tensor.numpy(force=True).ravel().reshape(-1, *shape)


class _Compiled(torch.autograd.Function):
    """The layer as one kernel each way, for tensors in this machine's memory."""

    @staticmethod
    def forward(ctx: Any, batch: tuple[int, ...], *inputs: Tensor) -> Tensor:
        dim = inputs[1].shape[-1]
        Q, b, strength, metric, center = inputs
        matrices = _flat(Q, dim, dim), _flat(metric, dim, dim)
        problems = matrices[0], _flat(b, dim), _flat(strength), matrices[1], _flat(center, dim)
        decisions = np.empty((math.prod(batch), dim), problems[0].dtype)
        factors = np.zeros((len(decisions), TOP + dim, padded(dim + 1)))
        ctx.arrays = problems, factors, np.zeros((2, padded(dim))), np.empty((dim, dim)), decisions
        if not decide_each(*ctx.arrays):
            raise FtrlError(NOT_DEFINITE)
        x = torch.from_numpy(decisions.reshape(*batch, dim))
        ctx.save_for_backward(*inputs, x)
        ctx.save_for_forward(*inputs, x)
        return x

    @staticmethod
    def jvp(ctx: Any, _: None, *moves: Any) -> Any:
        *inputs, x = ctx.saved_tensors
        return _tangent(inputs, x, moves)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        (*inputs, x), needs = ctx.saved_tensors, ctx.needs_input_grad[1:]
        if torch.is_grad_enabled() or not in_memory(gradient) or _carries_tangent(gradient, x):
            return None, *_gradients(inputs, x, _solver(inputs)(gradient[..., None]), needs)
        sums: Any = [
            np.zeros(part.shape if need or part.ndim < 3 else (0, 0, 0), part.dtype)
            for part, need in zip(ctx.arrays[0], needs, strict=True)
        ]
        arguments: Any = *ctx.arrays, _flat(gradient, x.shape[-1]), tuple(sums)
        differentiate_each(*arguments)
        return None, *(
            torch.from_numpy(total.reshape(part.shape)) if need else None
            for total, part, need in zip(sums, inputs, needs, strict=True)
        )


def _carries_tangent(*tensors: Tensor) -> bool:
    return any(torch.autograd.forward_ad.unpack_dual(t).tangent is not None for t in tensors)
