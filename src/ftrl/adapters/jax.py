"""JAX: FTRL-Proximal as an Optax transformation, and the quadratic FTRL decision as a layer."""

from typing import Any, NamedTuple

from ftrl.adapters.gradients import batch_shape, check_settings, one_rate, proximal_update
from ftrl.errors import FtrlError, needing
from ftrl.tangents import response

with needing("jax"):
    import jax
    import jax.numpy as jnp
    import optax
    from jax.custom_derivatives import SymbolicZero
    from jax.scipy.linalg import cho_solve

__all__ = ["FTRLState", "decision", "ftrl"]


class FTRLState(NamedTuple):
    """The steps taken, and each coordinate's ``z`` and root of summed squared gradients."""

    steps: jax.Array
    z: Any
    rho: Any


def ftrl(
    learning_rate: Any = None,
    beta: float = 1.0,
    l1: float = 0.0,
    l2: float = 1.0,
    *,
    alpha: Any = None,
) -> Any:
    """Return FTRL-Proximal (McMahan et al. 2013), starting from the parameters' present values.

    Each coordinate learns at ``learning_rate / (beta + sqrt(sum of its squared gradients))``.
    The rate may be a schedule, and defaults to 0.1; ``alpha`` is the paper's name for it.
    ``l1`` makes weights exactly 0, so put this last in a chain. ``update`` needs the parameters.
    """
    rate = one_rate(learning_rate, alpha)
    check_settings(learning_rate=rate, beta=beta, l1=l1, l2=l2)

    def init(params: Any) -> FTRLState:
        def zeros(w: Any) -> jax.Array:
            return jnp.zeros_like(w, jnp.promote_types(jnp.result_type(w), jnp.float32))

        return FTRLState(jnp.zeros([], jnp.int32), *(jax.tree.map(zeros, params) for _ in range(2)))

    def update(
        updates: Any, state: FTRLState, params: Any = None, **_: Any
    ) -> tuple[Any, FTRLState]:
        """Keywords such as ``value`` are meant for other links of a chain, as Optax expects."""
        if params is None:
            raise FtrlError("ftrl needs the parameters: call update(gradients, state, params)")
        now = rate(state.steps) if callable(rate) else rate

        def step(w: Any, z: Any, rho: Any, g: Any) -> tuple[Any, Any, Any]:
            # A schedule may pass through 0; such a step sees no gradient.
            settings = [jnp.asarray(s, z.dtype) for s in (now + (now == 0), beta, l1, l2)]
            wide, g = jnp.asarray(w, z.dtype), jnp.asarray(g * (now > 0), z.dtype)
            moved, z, rho = proximal_update(wide, z, rho, g, settings)
            return (moved - wide).astype(jnp.result_type(w)), z, rho

        steps = jax.tree.map(step, params, state.z, state.rho, updates)
        updates, z, rho = (jax.tree.map(lambda _, s, i=i: s[i], params, steps) for i in range(3))
        return updates, FTRLState(optax.safe_increment(state.steps), z, rho)

    return optax.GradientTransformationExtraArgs(init, update)


def _solved(Q: Any, b: Any, strength: Any, metric: Any, center: Any) -> tuple[Any, Any]:
    """Return the decision and a solver with H. Vectors are columns, and the strength is 1 by 1."""
    root = jnp.linalg.cholesky(Q + strength * metric)  # of the symmetric part
    factor = jnp.broadcast_to(root, (*b.shape[:-1], b.shape[-2])), True
    x = cho_solve(factor, strength * (response.symmetric(metric) @ center) - b)
    return x, lambda v: cho_solve(factor, v)


@jax.custom_jvp
def _decide(*inputs: Any) -> Any:
    return _solved(*inputs)[0]


def _tangent(inputs: Any, moves: Any) -> tuple[Any, Any]:
    """JAX transposes this for reverse mode, so one factorisation serves both passes."""
    x, solve = _solved(*inputs)
    strength, metric, center = inputs[2:]
    moves = [None if isinstance(move, SymbolicZero) else move for move in moves]
    return x, -solve(response.joint_pull(x, strength, metric, center, moves))


_decide.defjvp(_tangent, symbolic_zeros=True)


def decision(Q: Any, b: Any, strength: Any = 1.0, metric: Any = None, center: Any = None) -> Any:
    """Return the x that minimises ``x'Qx/2 + b'x + strength/2 (x - center)' metric (x - center)``.

    Shapes and defaults are those of :func:`ftrl.adapters.torch.decision`. Compiled code cannot
    raise, so a problem that is not strictly convex gives NaN.
    """
    check_settings(strength=strength)
    Q, b = jnp.asarray(Q), jnp.asarray(b)
    dim = b.shape[-1] if b.ndim else 0
    metric = jnp.eye(dim, dtype=b.dtype) if metric is None else jnp.asarray(metric)
    center = jnp.zeros(dim, b.dtype) if center is None else jnp.asarray(center)
    dtype = jnp.result_type(Q, b, metric, center, jnp.float32)
    Q, b, strength, metric, center = (
        jnp.asarray(a, dtype) for a in (Q, b, strength, metric, center)
    )
    b = jnp.broadcast_to(b, (*batch_shape(Q, b, strength, metric, center), dim))
    return _decide(Q, b[..., None], strength[..., None, None], metric, center[..., None])[..., 0]
