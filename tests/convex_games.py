"""Parts and streams that the tests of convex games combine."""

import numpy as np

from ftrl import domains, losses, regularizers, schedules

DIM = 3
METRIC = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 0.5]])
CENTER = np.array([0.3, -0.2, 0.1])

DOMAINS = {
    "reals": domains.Reals(DIM),
    "ball": domains.Ball(DIM, 0.7),
    "box": domains.Box(DIM, [-0.5, 0.0, 0.1], [0.4, 1.0, 0.6]),
    "simplex": domains.Simplex(DIM),
}
REGULARIZERS = {
    "euclidean": regularizers.Euclidean(),
    "mahalanobis": regularizers.Mahalanobis(METRIC, CENTER),
    "entropy": regularizers.Entropy(),
    "tsallis": regularizers.Tsallis(),
    "pnorm": regularizers.PNorm(1.4),
    "elastic": regularizers.ElasticNet(l1=0.15, l2=0.05),
    "diagonal": regularizers.AdaptiveDiagonal(1.0),
    "sequence": regularizers.Sequence(
        lambda t: regularizers.Mahalanobis((1 + t % 3) * METRIC, CENTER * np.cos(t))
    ),
    "zero": regularizers.Zero(),
    "l1": regularizers.L1(),
}
SCHEDULES = {
    "constant": schedules.Constant(0.4),
    "inverse_sqrt": schedules.InverseSqrt(1.5),
    "given": schedules.Given(np.linspace(1.0, 0.2, 64)),
    "lipschitz": schedules.Lipschitz(3.0, alpha=0.8),
    "adaptive": schedules.Adaptive(3.0, alpha=1.3),
    "function": lambda t: 1.2 / t**0.6,
    "mixability": schedules.Mixability(),
}
KINDS = ["linear", "quadratic", "squared", "logistic", "absolute", "hinge", "custom"]
PAIRS = [
    (psi, domain)
    for psi in REGULARIZERS
    for domain in DOMAINS
    if isinstance(DOMAINS[domain], REGULARIZERS[psi].domains)
]


def random_loss(kind, rng, dim=DIM):
    a, y = rng.normal(size=dim), rng.normal()
    if kind == "linear":
        return losses.Linear(a + 0.3)
    if kind == "quadratic":
        root = rng.normal(size=(dim, 2)) / 2
        return losses.Quadratic(root @ root.T, a, y)
    if kind == "curved":
        root = rng.normal(size=(dim, dim + 2)) / 2
        return losses.Quadratic(root @ root.T, a, y)
    if kind == "squared":
        return losses.Squared(a, y + a.sum(), weight=rng.uniform(0.2, 1))
    if kind == "logistic":
        return losses.Logistic(a, np.sign(y + a[0]))
    if kind == "absolute":
        return losses.Absolute(a, y / 3)
    if kind == "hinge":
        return losses.Hinge(2 * a, np.sign(y + a[0]))
    if kind == "wealth":
        return losses.LogWealth(np.exp(a / 3))
    return losses.Custom(
        lambda x: np.sqrt(1 + (x - a) @ (x - a)),
        lambda x: (x - a) / np.sqrt(1 + (x - a) @ (x - a)),
        convex=True,
    )


def random_stream(kind, seed, rounds, dim=DIM):
    rng = np.random.default_rng(seed)
    return [random_loss(kind, rng, dim) for _ in range(rounds)]


def adversary(learner, rounds):
    """Looks at each decision, and makes it the worst one relative to the decisions so far."""
    total = np.zeros(learner.domain.dim)
    for t in range(rounds):
        x = learner.decision
        yield losses.Linear(np.where(x > total / max(t, 1), 1.0, -1.0))
        total += x


def feasible_points(domain, rng, count):
    return [domain.project(rng.normal(size=domain.dim) * rng.uniform(0, 2)) for _ in range(count)]
