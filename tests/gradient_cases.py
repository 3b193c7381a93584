"""Problems and expected results shared by the tests of the PyTorch and JAX adapters."""

import numpy as np

from ftrl import Model, Proximal, QuadraticFTRL

# The batch shapes of Q, b, strength, metric and center.
BATCHES = [
    [()] * 5,
    [(2,)] * 5,
    [(2,), (2,), (), (), ()],
    [(), (2,), (), (), ()],
    [(), (), (2,), (), (1,)],
    [(2, 1), (3,), (), (2, 3), ()],
]
SETTINGS = [
    {"alpha": 0.1, "beta": 1.0, "l1": 0.0, "l2": 1.0},
    {"alpha": 0.7, "beta": 0.0, "l1": 1.3, "l2": 0.0},
]


def problem(batches, dim=3):
    rng = np.random.default_rng(dim)
    A, B = (rng.normal(size=(*batches[i], dim, dim)) / dim**0.5 for i in (0, 3))
    b, center = (rng.normal(size=(*batches[i], dim)) for i in (1, 4))
    return A @ A.mT, b, np.asarray(rng.uniform(0.5, 2, batches[2])), B @ B.mT + np.eye(dim), center


def solved(arrays):
    def one(Q, b, *mechanism):
        q = QuadraticFTRL(len(b), *mechanism)
        q.observe(Q, b)
        return q.decision

    return np.vectorize(one, signature="(d,d),(d),(),(d,d),(d)->(d)")(*arrays)


def core_weights(settings):
    """Return regression rows, and the weights of `ftrl.Proximal` after each."""
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(40, 5)) * (rng.random((40, 5)) < 0.6), rng.normal(size=40)
    model, path = Model(Proximal(**settings), "squared", intercept=False), []
    for row in range(40):
        model.learn(X[row : row + 1], y[row : row + 1])
        path.append(model.predict(np.eye(5)))
    return zip(X, y, path, strict=True)


def paper_weights(alpha, beta, l1, l2):
    """Return sparse gradients, and the weights after each by Algorithm 1 of McMahan et al."""
    rng = np.random.default_rng(0)
    gradients = rng.normal(size=(60, 12)) * (rng.random((60, 12)) < 0.4)
    (w, z, n), path = np.zeros((3, 12)), []
    for g in gradients:
        z, n = z + g - (np.sqrt(n + g**2) - np.sqrt(n)) / alpha * w, n + g**2
        w = np.divide(
            np.sign(z) * l1 - z, (beta + np.sqrt(n)) / alpha + l2, where=abs(z) > l1, out=0 * z
        )
        path.append(w)
    return gradients, np.array(path)
