import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from ridge_oracle import random_mechanism, random_psd, random_rows, random_symmetric, refit

from ftrl import (
    EvidenceDirection,
    FtrlError,
    MechanismDirection,
    QuadraticFTRL,
    RowDirection,
    TangentCone,
)

quick = settings(max_examples=40, deadline=None, derandomize=True)
seeds, dims = st.integers(0, 2**32), st.integers(1, 10)
memories = st.sampled_from([{}, {"discount": 0.8}, {"window": 5}])
targets = st.sampled_from([(), (3,)])


def assert_second_order(tangent, decision_at):
    """The error of a first-order prediction falls a hundredfold when the step falls tenfold."""
    coarse, fine = (
        np.linalg.norm(decision_at(step) - tangent.base - step * tangent.vector)
        for step in (1e-4, 1e-5)
    )
    assert fine < coarse / 80 + 1e-13


def moved(mechanism, direction, step):
    return {name: value + step * getattr(direction, name) for name, value in mechanism.items()}


def random_move(rng, dim, *targets):
    return MechanismDirection(
        rng.normal(), random_symmetric(rng, dim), rng.normal(size=(dim, *targets))
    )


def fitted(rng, dim, *targets, **memory):
    mechanism, (X, y, weight) = (
        random_mechanism(rng, dim, *targets),
        random_rows(rng, 9, dim, *targets),
    )
    q = QuadraticFTRL(dim, **mechanism, **memory)
    q.learn(X, y, weight + 0.1)
    edit = RowDirection(X, y, weight + 0.1, *(rng.normal(size=a.shape) for a in (weight, y, X)))
    return q, mechanism, edit


@quick
@given(seeds, dims, targets, memories)
def test_tangents_match_finite_differences(seed, dim, targets, memory):
    rng = np.random.default_rng(seed)
    mechanism, move = random_mechanism(rng, dim, *targets), random_move(rng, dim, *targets)
    Q, b = (
        np.array([random_psd(rng, dim, dim) + np.eye(dim) for _ in range(7)]),
        rng.normal(size=(7, dim, *targets)),
    )
    change = EvidenceDirection(
        random_symmetric(rng, 7, dim), rng.normal(size=b.shape), rng.normal(size=7)
    )

    def learner(evidence_step, mechanism_step):
        q = QuadraticFTRL(dim, **moved(mechanism, move, mechanism_step), **memory)
        for loss in zip(Q + evidence_step * change.Q, b + evidence_step * change.b, strict=True):
            q.observe(*loss)
        return q

    evidence, settings = learner(0, 0).tangents([change, move])
    assert_second_order(evidence, lambda step: learner(step, 0).decision)
    assert_second_order(settings, lambda step: learner(0, step).decision)
    assert_second_order(evidence + settings, lambda step: learner(step, step).decision)


@quick
@given(seeds, dims, targets, memories)
def test_row_edits_match_finite_differences(seed, dim, targets, memory):
    q, mechanism, e = fitted(np.random.default_rng(seed), dim, *targets, **memory)

    def decision_at(step):
        rows = e.X + step * e.d_features, e.y + step * e.d_label, e.weight + step * e.d_weight
        return refit(*rows, **mechanism, **memory)

    assert q.tangent(e).kind == "evidence"
    assert_second_order(q.tangent(e), decision_at)


@quick
@given(seeds, dims, targets, memories)
def test_adjoints_are_the_transposes_of_tangents(seed, dim, targets, memory):
    rng = np.random.default_rng(seed)
    q, _, edit = fitted(rng, dim, *targets, **memory)
    gradient = rng.normal(size=(dim, *targets))
    adjoint = q.adjoint(gradient)
    change = EvidenceDirection(random_symmetric(rng, dim), rng.normal(size=gradient.shape))
    for direction, dual, names in [
        (change, adjoint.evidence, ["Q", "b"]),
        (random_move(rng, dim, *targets), adjoint.mechanism, ["strength", "metric", "center"]),
        (edit, adjoint.rows(edit.X, edit.y, edit.weight), ["d_weight", "d_label", "d_features"]),
    ]:
        paired = sum(np.vdot(getattr(direction, name), getattr(dual, name)) for name in names)
        assert paired == pytest.approx(np.vdot(gradient, q.tangent(direction).vector), abs=1e-9)


def test_tangents_from_before_and_after_an_update_refuse_to_add():
    q, push = QuadraticFTRL(2), EvidenceDirection(b=[1, 0])
    before = q.tangent(push)
    q.observe(np.zeros((2, 2)), [0, 0], c=5)
    assert_array_equal((before + q.tangent(push)).vector, [-2, 0])
    for label in 0, 1:  # the first row leaves the decision at 0, and still moves the base
        q.learn([1, 1], label)
        with pytest.raises(ValueError, match="different bases"):
            before + q.tangent(push)


@quick
@given(seeds, st.integers(2, 10))
def test_every_part_of_the_kernel_is_null(seed, dim):
    rng = np.random.default_rng(seed)
    q, _, edit = fitted(rng, dim)
    D, v, M, x = random_symmetric(rng, 3, dim), rng.normal(size=(3, dim)), q.metric, q.decision
    lasting = [
        [EvidenceDirection(c=3.0)],
        [EvidenceDirection(D - D.mean(axis=0), v - v.mean(axis=0))],
        [MechanismDirection(strength=0.3, metric=-0.3 / q.strength * M)],
        [EvidenceDirection(b=q.strength * M @ v[0]), MechanismDirection(center=v[0])],
    ]
    passing = [
        [RowDirection(edit.X, edit.y, edit.weight, edit.weight), MechanismDirection(q.strength)],
        [EvidenceDirection(D[0], -D[0] @ x)],
        [MechanismDirection(metric=D[0], center=np.linalg.solve(M, D[0] @ (x - q.center)))],
    ]
    for number, directions in enumerate(lasting + passing):
        assert q.is_null(*directions)
        assert q.is_null(*directions, lasting=True) == (number < len(lasting))
        assert np.abs(q.tangent(*directions).vector).max() < 1e-11
        assert not q.is_null(*directions, EvidenceDirection(b=1e-4 * v[1]))
    assert not q.is_null(EvidenceDirection(b=1e-30 * v[0]))


def test_keeping_convexity_refuses_a_direction_by_round():
    Q, q = np.array([np.eye(2), np.diag([1.0, 0]), np.eye(2)]), QuadraticFTRL(2)
    for matrix in Q:
        q.observe(matrix, [1, 1])
    shrink = EvidenceDirection(Q=[-np.eye(2)] * 3)
    assert_allclose(q.tangent(shrink).vector, 3 * q.decision / [4, 3])
    with pytest.raises(FtrlError, match="round 2 non-convex"):
        q.tangent(shrink, keep_convex=Q)
    with pytest.raises(FtrlError, match="one matrix a round"):
        q.tangent(EvidenceDirection(Q=np.eye(2)), keep_convex=Q)
    with pytest.raises(FtrlError, match="round 2 non-convex"):
        q.tangent(RowDirection(np.eye(2), [1, 1], [1, 0], d_weight=-1), keep_convex=True)
    projected = TangentCone(Q).project(shrink)
    assert_allclose(q.tangent(projected, keep_convex=Q).vector, q.decision * [3 / 4, 2 / 3])
    assert TangentCone(Q).max_step(projected) == pytest.approx(1)


@quick
@given(seeds, st.integers(2, 7), st.data())
def test_projections_and_steps_stay_convex(seed, dim, data):
    rng = np.random.default_rng(seed)
    Q, D = random_psd(rng, dim, data.draw(st.integers(0, dim))), random_symmetric(rng, dim)
    cone = TangentCone(Q)
    inside = cone.project(D)
    # Moreau: what a projection takes away is orthogonal to it and lies in the polar cone.
    assert np.linalg.eigvalsh(D - inside).max() < 1e-9
    assert_allclose([np.vdot(D - inside, inside), np.vdot(D - inside, Q)], 0, atol=1e-9)
    assert cone.contains(inside)
    coarse, fine = (np.linalg.norm(cone.step(inside, e) - Q - e * inside) for e in (1e-6, 1e-7))
    assert fine < coarse / 50 + 1e-13
    assert np.linalg.eigvalsh(cone.step(inside, 10.0))[0] > -1e-11
    straight = inside + np.eye(dim)
    limit = min(cone.max_step(straight), 1e3)
    assert np.linalg.eigvalsh(Q + 0.99 * limit * straight)[0] > 0
    assert limit == 1e3 or np.linalg.eigvalsh(Q + 1.01 * limit * straight)[0] < 0


@quick
@given(seeds, dims)
def test_the_largest_step_is_where_the_hessian_turns_singular(seed, dim):
    rng = np.random.default_rng(seed)
    q, mechanism, e = fitted(rng, dim)
    move = random_move(rng, dim)

    def smallest(step):
        now, X = moved(mechanism, move, step), e.X + step * e.d_features
        H = now["strength"] * now["metric"] + X.T * (e.weight + step * e.d_weight) @ X
        return np.linalg.eigvalsh(H)[0]

    limit = min(q.max_step(e, move), 50)
    assert all(smallest(step) > 0 for step in np.linspace(0, 0.999 * limit, 50))
    assert limit == 50 or smallest(1.0001 * limit) < 0


def test_the_finite_split_equals_four_refits():
    rng = np.random.default_rng(0)
    (old, before, a), (new, after, b) = fitted(rng, 4), fitted(rng, 4)
    (x00, x01), (x10, x11) = (
        [refit(e.X, e.y, e.weight, **m) for m in (before, after)] for e in (a, b)
    )
    parts = old.split(new)
    assert_allclose(parts.evidence, (x10 - x00 + x11 - x01) / 2)
    assert_allclose(parts.mechanism, (x01 - x00 + x11 - x10) / 2)
    assert_allclose(parts.interaction, x11 - x10 - x01 + x00)
    assert_array_equal(old.split(old.with_mechanism(**after)).evidence, 0)
    assert_array_equal(old.split(new.with_mechanism(**before)).mechanism, 0)
