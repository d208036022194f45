import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.evaluation.metrics import OutcomeCounts, TopCandidate


def test_rates_and_det_curve_count_every_outcome():
    counts = OutcomeCounts()
    for true_person_id, candidate in [
        ("a", TopCandidate("a", 0.3, is_accepted=True)),
        ("a", TopCandidate("a", -0.1, is_accepted=False)),
        ("a", TopCandidate("b", 0.1, is_accepted=True)),
        ("a", TopCandidate("b", -0.1, is_accepted=False)),
        ("a", None),
        (None, TopCandidate("a", 0.2, is_accepted=True)),
        (None, TopCandidate("a", -0.2, is_accepted=False)),
        (None, None),
    ]:
        counts.record_probe(true_person_id, candidate)
    assert (counts.tpir, counts.fnir, counts.misidentification_rate) == (1 / 5, 4 / 5, 1 / 5)
    assert counts.fpir == 1 / 3
    fpirs, fnirs = counts.compute_det_curve()
    assert (fpirs.tolist(), fnirs.tolist()) == ([0, 1 / 3, 2 / 3], [4 / 5, 3 / 5, 3 / 5])
    assert [counts.compute_fpir_at_threshold(score) for score in (0.21, 0.2, -0.2)] == [0, 1 / 3, 2 / 3]
    assert counts.compute_fnir_at_fpir(0.25) is None


# The narrow range produces ties. None is a probe without a usable face.
SCORE_LISTS = st.lists(st.none() | st.integers(0, 6), min_size=10, max_size=30)


@given(SCORE_LISTS, SCORE_LISTS, st.sampled_from([0.1, 0.25, 0.5, 1]))
def test_fnir_at_fpir_equals_exhaustive_threshold_search(mated_scores, impostor_scores, max_fpir):
    counts = OutcomeCounts()
    for true_person_id, scores in (("a", mated_scores), (None, impostor_scores)):
        for score in scores:
            counts.record_probe(true_person_id, None if score is None else TopCandidate("a", score, False))

    def compute_acceptance_rate(scores, threshold):
        return sum(score is not None and score >= threshold for score in scores) / len(scores)

    expected_fnir = min(
        1 - compute_acceptance_rate(mated_scores, threshold)
        for threshold in range(8)
        if compute_acceptance_rate(impostor_scores, threshold) <= max_fpir
    )
    assert counts.compute_fnir_at_fpir(max_fpir) == pytest.approx(expected_fnir)


def test_rates_are_none_without_probes():
    counts = OutcomeCounts()
    assert (counts.tpir, counts.fnir, counts.misidentification_rate, counts.fpir) == (None,) * 4
