import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ftrl import EvidenceDirection, FtrlError, MechanismDirection, RowDirection, Tangent

BASE = np.array([1.0, 2.0])


def tangent(direction, vector, base=BASE, **options):
    return Tangent.along(direction, base, np.array(vector, dtype=float), **options)


def test_a_sum_is_joint_and_keeps_both_parts():
    evidence, mechanism = (
        tangent(EvidenceDirection(), [1, 0]),
        tangent(MechanismDirection(), [0, 3]),
    )
    joint = sum([evidence, np.float64(2) * mechanism])
    assert (evidence.kind, mechanism.kind, joint.kind) == ("evidence", "mechanism", "joint")
    assert (evidence - evidence).kind == "evidence"
    assert_array_equal([joint.evidence, joint.mechanism, joint.vector], [[1, 0], [0, 6], [1, 6]])


@pytest.mark.parametrize("other", [{"base": BASE + 1e-9}, {"context": "x"}, {"one_sided": True}])
def test_tangents_from_other_bases_or_kinks_refuse_to_add(other):
    with pytest.raises(ValueError, match=r"bases|kink"):
        tangent(EvidenceDirection(), [1, 0]) + tangent(MechanismDirection(), [0, 1], **other)


def test_parts_stacked_by_round_act_as_their_sum():
    stacked = EvidenceDirection(Q=[np.eye(2), 2 * np.eye(2)], b=[[1, 0], [0, 1]])
    assert_array_equal(stacked.gradient(BASE), [4, 7])


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: EvidenceDirection(Q=[[0, 1], [0, 0]]), "Q must be symmetric"),
        (lambda: EvidenceDirection(b=[0, np.nan]), r"b\[1\] is nan"),
        (lambda: EvidenceDirection(b=[1, 2, 3]).gradient(BASE), "b must have shape"),
        (lambda: MechanismDirection(l1=1).require_only(strength=()), "no l1"),
        (lambda: RowDirection([[1, 2]], [1], d_label=[1, 2]).arrays(2), "d_label must have shape"),
    ],
)
def test_bad_directions_are_refused_by_name(use, message):
    with pytest.raises(FtrlError, match=message):
        use()
