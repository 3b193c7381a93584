"""The `decision` layer, forward and backward, and the optimizer's step, beside their peers.

python benchmarks/layers.py [torch|jax|cvxpylayers|optimizer]
"""

import sys

import numpy as np
from timing import print_table, race

SIZES = [(1, 8), (32, 8), (256, 8), (256, 32), (64, 128)]  # problems, features


def problems(count, dim):
    """Return Q, b and a strength for each problem, and one metric and centre for all."""
    rng = np.random.default_rng(dim)
    A = rng.normal(size=(count + 1, dim, dim))
    Q, b = A @ A.mT / dim, rng.normal(size=(count + 1, dim))
    return Q[1:], b[1:], rng.uniform(0.5, 2, count), Q[0] + np.eye(dim), b[0]


def by_solve(library):
    def decide(Q, b, strength, metric, center):
        rhs = strength[:, None] * (metric @ center) - b
        return library.linalg.solve(Q + strength[:, None, None] * metric, rhs[..., None])[..., 0]

    return decide


def compare(ours, theirs, calls):
    """Return both times in microseconds a call, and their ratio."""
    runs = {"ftrl": ours, "peer": theirs}
    for run in runs.values():
        run()
    loops = {
        name: lambda run=run: [run() and 0 for _ in range(calls)] for name, run in runs.items()
    }
    mine, peer = race(loops, repeats=7).values()
    return [1e6 * mine / calls, 1e6 * peer / calls, peer / mine]


def torch_pass(layer, arrays):
    import torch

    inputs = [torch.tensor(array, requires_grad=True) for array in arrays]
    return lambda: torch.autograd.grad(layer(*inputs).square().sum(), inputs)


def against_torch():
    import torch

    from ftrl.adapters.torch import decision

    for size in SIZES:
        passes = (torch_pass(layer, problems(*size)) for layer in (decision, by_solve(torch)))
        yield [*size, *compare(*passes, calls=20)]


def against_jax():
    import jax

    from ftrl.adapters.jax import decision

    jax.config.update("jax_enable_x64", True)

    def jax_pass(layer, arrays):
        gradient = jax.jit(jax.grad(lambda inputs: (layer(*inputs) ** 2).sum()))
        inputs = jax.device_put(arrays)
        return lambda: jax.block_until_ready(gradient(inputs))

    for size in SIZES:
        passes = (jax_pass(layer, problems(*size)) for layer in (decision, by_solve(jax.numpy)))
        yield [*size, *compare(*passes, calls=20)]


def against_cvxpylayers():
    import cvxpy as cp
    import torch
    from cvxpylayers.torch import CvxpyLayer

    from ftrl.adapters.torch import decision

    for count, dim in SIZES[:-1]:
        # Its parameters must enter affinely, so it is handed a square root of H.
        x, root, q = cp.Variable(dim), cp.Parameter((dim, dim)), cp.Parameter(dim)
        problem = cp.Problem(cp.Minimize(cp.sum_squares(root @ x) / 2 + q @ x))
        layer = CvxpyLayer(problem, [root, q], [x])

        def by_cone_program(Q, b, strength, metric, center, layer=layer):
            root = torch.linalg.cholesky(Q + strength[:, None, None] * metric, upper=True)
            return layer(root, b - strength[:, None] * (metric @ center))[0]

        passes = (torch_pass(f, problems(count, dim)) for f in (decision, by_cone_program))
        yield [count, dim, *compare(*passes, calls=10)]


def against_adagrad():
    import torch

    from ftrl.adapters.torch import FTRL

    for shape in (100, 10), (100_000, 32):
        w = torch.nn.Parameter(torch.randn(shape))
        w.grad = torch.randn(shape)
        yield [*shape, *compare(FTRL([w], l1=0.1).step, torch.optim.Adagrad([w]).step, calls=5)]


TABLES = {
    "torch": against_torch,
    "jax": against_jax,
    "cvxpylayers": against_cvxpylayers,
    "optimizer": against_adagrad,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        print_table(
            [f"{name}: rows", "columns", "ftrl µs", "peer µs", "lead"], list(TABLES[name]())
        )
