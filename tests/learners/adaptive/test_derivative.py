"""The sweep against finite differences of a slow learner whose tuning is a recording."""

import copy

import numpy as np
import pytest
from explaining_cases import saved, slope, slopes, table, train

import ftrl
from ftrl.explaining.linear import LinearPart
from ftrl.learners.adaptive import layout as at
from ftrl.learners.adaptive import update, working
from ftrl.learners.adaptive.moves import waiting
from ftrl.model.data import Data
from ftrl.model.scoring import Scoring
from ftrl.model.training.run import Run


def recording(model, path):
    """Learn a row at a time, and note what tuning had decided for each."""
    twin, notes = ftrl.Model(**model.settings.options()), []
    for batch, _, _ in Run(twin.core, Data([path])).batches(0):
        twin.core.make_room(len(twin.classes))
        for row in (batch.part(r, r + 1) for r in range(batch.rows)):
            engine, own = twin.core.state.engine, slice(*row.starts)
            scaler = copy.deepcopy(twin.core.state.scaler)
            scaled = scaler.scaled(row, engine.shared)
            strengths = engine.groups[row.groups[own], at.STRENGTH] * engine.shared[at.COMMON]
            before = scaled.slots[own], scaled.values[own], row.labels[0], strengths
            unit = engine.shared[at.UNIT]
            twin.core.state.learn(row)
            after = engine.groups[row.groups[own], at.DRIFT], engine.shared.copy()
            notes.append((*before, unit, *after, waiting(scaler.moves)))
    return notes


def score(model, notes, probe, k, sparsity, factor=1.0, shape=None, row=None, share=1.0):
    """The probe's score, had one row made only a ``share`` of its change to the state."""
    engine, linear = model.core.state.engine, LinearPart(model.core)
    loss = engine.loss[0], shape or engine.loss[1]
    z, H = np.zeros((2, *linear.weights.shape))
    decide, scratch = (
        np.vectorize(update.decide),
        np.zeros((z.shape[1], at.SCRATCH_WIDTH, at.SUMS_WIDTH)),
    )
    for t, (slots, x, y, strengths, unit, drifts, shared, moves) in enumerate(notes):
        x = x[:, None]
        w, v = decide(z[slots], factor * strengths[:, None] + H[slots], sparsity * unit)
        scratch[:, at.SUMS, at.FRESH] = shared[at.ORIGIN] + (w * x).sum(axis=0)
        working.expand(scratch, at.FRESH, loss, shared[at.KINK], y, shared[at.GAIN])
        g, h = scratch[:, at.SUMS, at.SLOPE], scratch[:, at.SUMS, at.CURVE]
        dz, dH = update.evidence(g, h, x, w, (v * x * x).sum(axis=0) - v * x * x)
        f, step = update.retained(drifts[:, None], H[slots] + dH), share if t == row else 1.0
        z[slots] += step * (f * (z[slots] + dz) - z[slots])
        H[slots] += step * (f * (H[slots] + dH) - H[slots])
        for _, source, target, given, *kept in moves:
            for evidence, factor_kept in zip((z, H), kept, strict=True):
                evidence[int(target)] += given * evidence[int(source)]
                evidence[int(source)] *= factor_kept
    strengths = engine.groups[linear.owners, at.STRENGTH] * engine.shared[at.COMMON]
    w, _ = decide(z, factor * strengths[:, None] + H, sparsity * engine.shared[at.UNIT])
    w = w[:, k] - w.mean(axis=1) * (w.shape[1] > 1)
    rows, pivot = linear.rows(probe), engine.shared[at.PIVOT]
    total = engine.shared[at.ORIGIN] + w[rows.slots] @ rows.values
    return pivot + engine.shared[at.CONFIDENCE] * (total - pivot)


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("logistic", {}),
        ("logistic", {"ahead": 1}),
        ("softmax", {"ahead": 1}),
        ("squared", {}),
        ("poisson", {"ahead": 1}),
        ("huber", {"delta": 0.7}),
    ],
)
def test_the_sweep_differentiates_the_run_with_its_tuning_held(tmp_path, loss, options):
    path, test = saved(table(80, loss), tmp_path / "a.csv"), table(1, loss, seed=1)
    model = train(path, loss=loss, sparsity=0.05, cross="none", **options)
    found, probe = ftrl.explain(model, test, 1), next(iter(Scoring(model.core, test))).batch
    k = model.classes.index(found.of_class) if found.of_class else 0
    given = model, recording(model, path), probe, k
    assert any(len(note[-1]) for note in given[1]), "no bin was split"
    assert score(*given, 0.05) == pytest.approx(found.score, rel=1e-10)

    expected = {
        "sparsity": slope(lambda value: score(*given, value), 0.05),
        "learned strengths": slope(lambda value: score(*given, 0.05, factor=value), 1.0),
    }
    if loss == "huber":
        expected["delta"] = slope(lambda value: score(*given, 0.05, shape=value), 0.7)
    assert slopes(found) == pytest.approx(expected, rel=1e-4)
    for row in 3, 20, 79:
        difference = slope(lambda value, row=row: score(*given, 0.05, row=row, share=value), 1.0)
        assert found.influences[row] == pytest.approx(difference, rel=1e-4, abs=1e-9)
