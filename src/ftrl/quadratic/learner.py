"""Follow-the-Regularized-Leader with quadratic losses: exact, stable and differentiable."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ftrl._native.arrays import Array
from ftrl._native.vectors import finite_array
from ftrl.errors import FtrlError
from ftrl.quadratic import statistics
from ftrl.quadratic.mechanism import Mechanism
from ftrl.quadratic.rows import Rows, feature_rows, row_weights
from ftrl.quadratic.sensitivity import Adjoint, Sensitivity, require_convex
from ftrl.quadratic.solution import Solution
from ftrl.quadratic.split import Split, split
from ftrl.quadratic.state import QuadraticState
from ftrl.tangents import Direction, Tangent

if TYPE_CHECKING:
    from ftrl.games import domains, regularizers, schedules


def _mechanism_part(name: str, attribute: str, doc: str) -> Any:
    def read(self: "QuadraticFTRL") -> Any:
        follows_data = name == "metric" and self.mechanism.unit_free
        return getattr(self.solution.mechanism if follows_data else self.mechanism, attribute)

    def write(self: "QuadraticFTRL", value: Any) -> None:
        vars(self).update(vars(self.with_mechanism(**{name: value})))

    return property(read, write, doc=doc)


class QuadraticFTRL(QuadraticState):
    """Plays the minimiser of its losses plus ``strength/2 * (x - center)' metric (x - center)``.

    On least-squares rows this is recursive ridge regression, at ``O(dim**2)`` a row.

    >>> q = QuadraticFTRL(1, strength=1.0)
    >>> q.learn([[1.0], [1.0]], [3.0, 3.0]), q.decision
    (array([0. , 1.5]), array([2.]))

    Args:
        dim: The number of features.
        strength: How hard the regularizer pulls. Any positive number, however small, is stable.
        metric: A positive definite matrix or its diagonal; by default the identity.
            ``"mean_square"`` follows each column's mean square, so that units do not matter.
            ``"variance"`` does so for origins too. The first column must then be all ones: it is
            the intercept, and is not regularized.
        center: Where the regularizer pulls to; by default 0.
        discount: Each round multiplies the earlier losses by this. The regularizer never fades.
        window: Only this many of the latest rounds count.
        targets: The number of labels a row. By default the first ``y`` decides.
        tolerance: With a discount or a metric that follows the data, the predictions that
            :meth:`learn` returns may be off by this share of the label's standard deviation.
            0 makes them exact, at ``O(dim**3)`` a row. Everything else is always exact.
    """

    strength = _mechanism_part("strength", "strength", "The strength. Setting it rereads no data.")
    metric = _mechanism_part("metric", "matrix", "The metric. Setting it rereads no data.")
    center = _mechanism_part("center", "center", "The centre. Setting it rereads no data.")

    def __repr__(self) -> str:
        return (
            f"<QuadraticFTRL dim={self.dim} strength={self.strength:g} discount={self.discount:g}"
            f" window={self.window} rounds={self.rounds}>"
        )

    @property
    def hessian(self) -> Array:
        """``H = strength * metric + Q``."""
        root = self.solution.root
        return root.T @ root

    @property
    def minimum(self) -> Array:
        """The objective's value at the decision, for each target."""
        x = self.solution.decision
        return self.evidence.value(x) + self.solution.mechanism.value(x)

    def solve(self, vectors: ArrayLike) -> Array:
        """Return ``H^-1`` times a vector, or times each column of a matrix."""
        return self.solution.solve(finite_array("vectors", vectors, (self.dim,), (self.dim, -1)))

    # Predictions

    def predict(self, X: ArrayLike) -> Array:
        """Return the decision's prediction for each row, and learn nothing."""
        return feature_rows(X, self.dim) @ self.solution.decision

    @property
    def noise(self) -> statistics.Noise:
        """The labels' noise: its ``variance``, and that estimate's degrees of ``freedom``."""
        if "noise" not in self._cache:
            held = min(self.rounds, self.window or self.rounds)
            memory = (1 + self.discount**held) / (1 + self.discount)
            self._cache["noise"] = statistics.Noise(self.evidence, self.solution, memory)
        noise: statistics.Noise = self._cache["noise"]
        return noise

    def interval(
        self, X: ArrayLike, level: float = 0.95, weight: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """Return the bounds between which each new row's label lies with probability ``level``.

        The noise is taken to be normal, with an unknown variance divided by the row's weight.
        """
        rows = feature_rows(X, self.dim)
        half = self.noise.half_widths(rows, row_weights(weight, len(rows)), level)
        middle = rows @ self.solution.decision
        return middle - half, middle + half

    def _latest_rows(self, X: ArrayLike, y: ArrayLike, weight: ArrayLike | None) -> Rows:
        rows = Rows.checked(X, y, weight, self._stream.shape)
        return rows._replace(weights=rows.weights * self.discounts(len(rows.X)))

    def leave_one_out(self, X: ArrayLike, y: ArrayLike, weight: ArrayLike | None = None) -> Array:
        """Return each learned row's prediction less its label, had that row alone been left out."""
        residuals, _ = statistics.leave_one_out(self.solution, self._latest_rows(X, y, weight))
        shape = (-1, *self._stream.shape[1:])
        return np.where(np.isnan(np.reshape(y, shape)), np.nan, residuals.reshape(shape))

    def _held_out_loss(self, X: ArrayLike, y: ArrayLike, weight: Any, method: str) -> Any:
        def at(strength: float) -> Mechanism:
            now = self.mechanism
            return Mechanism(strength, now.metric, now.center, now.follows)

        if method == "loo":
            rows, evidence = self._latest_rows(X, y, weight), self.evidence
            return lambda s: statistics.leave_one_out_loss(Solution.of(evidence, at(s)), rows)
        if method == "prequential":
            rows = Rows.checked(X, y, weight, self._stream.shape)
            return lambda s: statistics.progressive_loss(at(s), self._stream, rows)
        raise FtrlError(f"method must be 'loo' or 'prequential', got {method!r}")

    def strength_gradient(
        self, X: ArrayLike, y: ArrayLike, weight: ArrayLike | None = None, method: str = "loo"
    ) -> float:
        """Return the exact derivative, in the strength, of a held-out loss on the learned rows.

        ``"loo"`` leaves out each row in turn; ``"prequential"`` predicts each from those before.
        """
        return float(self._held_out_loss(X, y, weight, method)(self.strength)[1])

    def tune(
        self, X: ArrayLike, y: ArrayLike, weight: ArrayLike | None = None, method: str = "loo"
    ) -> float:
        """Set the strength to where :meth:`strength_gradient`'s loss is least, and return it."""
        scale = np.trace(np.linalg.solve(self.metric, self.evidence.Q))
        if not scale > 0:
            raise FtrlError("there is no evidence to tune on; learn the rows first")
        self.strength = statistics.best_strength(self._held_out_loss(X, y, weight, method), scale)
        return float(self.strength)

    # Derivatives. With forgetting, whatever is given by round or by row is taken to be the latest
    # rounds, in order, and is discounted as they are.

    @property
    def _sensitivity(self) -> Sensitivity:
        return Sensitivity(self.solution, self.discounts)

    def tangent(self, direction: Direction, *more: Direction, keep_convex: Any = None) -> Tangent:
        """Return the decision's first-order response to one direction, or to several together.

        Any symmetric direction has one. To admit only those that keep every loss convex, pass the
        rounds' losses as ``keep_convex``: their stacked ``Q``, or a :class:`TangentCone` of it.
        A :class:`RowDirection` carries its own losses, so for it ``True`` is enough.
        """
        tangent = self._sensitivity.tangent(direction)
        if keep_convex is not None and keep_convex is not False:
            require_convex(direction, keep_convex)
        return tangent + self.tangent(*more, keep_convex=keep_convex) if more else tangent

    def tangents(self, directions: Iterable[Direction], keep_convex: Any = None) -> list[Tangent]:
        """Return the response to each direction, all from one factorisation."""
        return [self.tangent(direction, keep_convex=keep_convex) for direction in directions]

    def adjoint(self, gradient: ArrayLike) -> Adjoint:
        """Carry a function's ``gradient`` in the decision back to evidence and mechanism."""
        columns = finite_array("gradient", gradient, self._stream.shape).reshape(self.dim, -1)
        return Adjoint(self.solution, self.discounts, self.solution.solve(columns))

    def is_null(
        self, *directions: Direction, lasting: bool = False, tolerance: float = 1e-9
    ) -> bool:
        """Say whether the directions together leave the decision still, to first order.

        A ``lasting`` one also leaves H alone, so it stays null whatever rows follow.
        """
        return self._sensitivity.is_null(directions, lasting, tolerance)

    def max_step(self, *directions: Direction) -> float:
        """Return how far a straight step along the directions keeps H positive definite."""
        return self._sensitivity.max_step(directions)

    def split(self, new: QuadraticState, method: str = "shapley") -> Split:
        """Divide ``new.decision - self.decision`` exactly between evidence and mechanism."""
        return split((self.evidence, self.mechanism), (new.evidence, new.mechanism), method)

    # What `ftrl.play` and its ledger ask of a learner. The games load only here, so that a ridge
    # model does not wait for them.

    linearize = False

    def update(self, loss: Any) -> None:
        """Learn one of :mod:`ftrl.games.losses` that is linear, quadratic or squared."""
        from ftrl.games.losses import Squared

        if isinstance(loss, Squared):
            self.learn(loss.a, loss.y, loss.weight)
        elif (parts := loss.as_quadratic()) is not None:
            self.observe(*parts)
        else:
            raise FtrlError(
                f"QuadraticFTRL needs quadratic losses; for {type(loss).__name__} use FTRL"
            )

    @property
    def domain(self) -> "domains.Reals":
        """All of space."""
        from ftrl.games.domains import Reals

        return Reals(self.dim)

    @property
    def regularizer(self) -> "regularizers.Mahalanobis | None":
        """The regularizer at strength 1; None where no regret bound holds."""
        from ftrl.games.regularizers import Mahalanobis

        if self.discount < 1 or self.window or self.mechanism.unit_free:
            return None
        return Mahalanobis(self.metric, self.center)

    @property
    def schedule(self) -> "schedules.Constant":
        """The learning rate: one over the strength."""
        from ftrl.games.schedules import Constant

        return Constant(1 / self.strength)
