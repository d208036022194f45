from itertools import accumulate

import numpy as np
import pytest

from facestream.core.arrays import normalize_l2
from facestream.recognition.matcher import GalleryEntry, GalleryMatcher, MatcherParameters
from facestream.recognition.threshold import ImpostorDistribution, ThresholdParameters
from facestream.recognition.track_template import TrackTemplate

DIMENSION_COUNT = 121
IMPOSTOR_DISTRIBUTION = ImpostorDistribution(
    mean=0.0, sigma=DIMENSION_COUNT**-0.5, tail_factor=1.0, genuine_low_quantile=0.3
)


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def generate_templates(rng, person_count, common_component=0.0):
    """Return independent unit templates, each shifted by `common_component` along axis 0."""
    offset = np.eye(DIMENSION_COUNT)[0] * common_component
    directions = normalize_l2(rng.normal(size=(person_count, 1, DIMENSION_COUNT)))
    return normalize_l2(directions + offset).astype(np.float32)


def generate_similar_template(rng, template, score):
    """Return a random unit template whose cosine similarity to `template` is `score`."""
    direction = normalize_l2(rng.normal(size=template.shape))
    orthogonal = normalize_l2(direction - np.vecdot(direction, template) * template)
    return (score * template + (1 - score**2) ** 0.5 * orthogonal).astype(np.float32)


def create_matcher(gallery, target_fpir=0.001, quality=1.0):
    """Return a matcher in which each template's index in `gallery` is its person id."""
    entries = [
        GalleryEntry(str(index), template[None], quality=quality) for index, template in enumerate(gallery)
    ]
    return GalleryMatcher(IMPOSTOR_DISTRIBUTION, target_fpir, entries)


def match_template(matcher, template, *, quality=1):
    return matcher.match_probe(TrackTemplate.from_face(template, quality))


@pytest.mark.parametrize("gallery_size", [1, 2, 15, 122, 700])
def test_mated_probe_is_identified_and_impostor_is_rejected(rng, gallery_size):
    gallery = generate_templates(rng, gallery_size)
    matcher = create_matcher(gallery)
    mated_probe = generate_similar_template(rng, gallery[-1], 0.7)
    assert match_template(matcher, mated_probe).person_id == str(gallery_size - 1)
    assert match_template(matcher, generate_templates(rng, 1)[0]).person_id is None


def test_empty_gallery_rejects_probe(rng):
    decision = match_template(create_matcher([]), generate_templates(rng, 1)[0])
    assert (decision.person_id, decision.score, decision.reason) == (None, None, "no one is enrolled")


@pytest.mark.parametrize(("gallery_size", "common_component"), [(1, 0.0), (30, 0.0), (300, 0.0), (300, 0.5)])
def test_fpir_is_within_sampling_error_of_target(rng, gallery_size, common_component):
    matcher = create_matcher(generate_templates(rng, gallery_size, common_component), target_fpir=0.05)
    impostors = generate_templates(rng, 600, common_component)
    false_positive_count = sum(match_template(matcher, probe).person_id is not None for probe in impostors)
    assert false_positive_count / 600 <= 0.065


def test_threshold_increases_with_low_fpir_gallery_size_correlation_and_low_quality(rng):
    def compute_threshold(gallery_size=200, common_component=0.0, target_fpir=0.001, quality=1.0):
        gallery = generate_templates(rng, gallery_size, common_component)
        matcher = create_matcher(gallery, target_fpir, quality)
        return match_template(matcher, gallery[0], quality=quality).threshold

    baseline_threshold = compute_threshold()
    assert compute_threshold(target_fpir=0.05) < baseline_threshold
    assert compute_threshold(target_fpir=1e-5) > baseline_threshold
    assert compute_threshold(gallery_size=20_000) > baseline_threshold
    assert compute_threshold(common_component=0.5) > baseline_threshold
    assert compute_threshold(quality=0.3) > baseline_threshold


def test_impostor_probability_is_the_smallest_target_fpir_that_accepts(rng):
    gallery = generate_templates(rng, 100)
    probe = generate_similar_template(rng, gallery[0], 0.42)
    probability = match_template(create_matcher(gallery), probe).impostor_probability
    person_ids = [
        match_template(create_matcher(gallery, probability * factor), probe).person_id
        for factor in (0.99, 1.01)
    ]
    assert person_ids == [None, "0"]


def test_decision_is_independent_of_gallery_order(rng):
    gallery = generate_templates(rng, 900, common_component=0.4)
    probe = generate_similar_template(rng, gallery[0], 0.5)
    first, second = (match_template(create_matcher(order), probe) for order in (gallery, gallery[::-1]))
    assert first.threshold == pytest.approx(second.threshold, abs=1e-6)


def test_embedder_that_cannot_separate_people_identifies_no_one(rng):
    templates = generate_templates(rng, 3)
    matcher = GalleryMatcher(ImpostorDistribution(0.0, 0.9, 1.0, 0.3), 0.001, [GalleryEntry("a", templates)])
    decision = match_template(matcher, generate_similar_template(rng, templates[0], 0.9))
    assert decision.person_id is None
    assert decision.score < decision.threshold <= 1


def test_long_impostor_track_is_rejected_although_single_faces_match(rng):
    gallery = generate_templates(rng, 20)
    matcher = create_matcher(gallery)
    single_face_threshold = match_template(matcher, gallery[0]).threshold
    impostor = generate_similar_template(rng, gallery[0], single_face_threshold)
    faces = [TrackTemplate.from_face(generate_similar_template(rng, impostor, 0.8), 1) for _ in range(600)]
    assert sum(matcher.match_probe(face).person_id is not None for face in faces) > 2
    track_templates = list(accumulate(faces))[10:]
    assert {matcher.match_probe(track_template).person_id for track_template in track_templates} == {None}


def test_one_high_quality_face_outweighs_many_low_quality_faces(rng):
    gallery = generate_templates(rng, 20)
    faces = [
        TrackTemplate.from_face(generate_similar_template(rng, gallery[3], 0.2), 0.13) for _ in range(20)
    ]
    faces.append(TrackTemplate.from_face(generate_similar_template(rng, gallery[3], 0.65), 0.95))
    assert create_matcher(gallery).match_probe(sum(faces[1:], faces[0])).person_id == "3"


def test_ambiguous_match_is_rejected(rng):
    gallery = generate_templates(rng, 10)
    gallery[1] = generate_similar_template(rng, gallery[0], 0.9)
    decision = match_template(create_matcher(gallery), generate_similar_template(rng, gallery[0], 0.7))
    assert (decision.person_id, decision.reason) == (None, "two enrolled people fit about equally")


def test_runner_up_just_below_threshold_makes_match_ambiguous():
    axes = np.eye(DIMENSION_COUNT, dtype=np.float32)[:3, None]
    matcher = create_matcher(axes[:2])

    def match_scores(top_score, runner_up_score):
        residual = (1 - top_score**2 - runner_up_score**2) ** 0.5
        return match_template(matcher, top_score * axes[0] + runner_up_score * axes[1] + residual * axes[2])

    threshold = match_scores(0.5, 0.4).threshold
    decision = match_scores(threshold + 0.01, threshold - 0.01)
    assert decision.candidates[1].score < decision.threshold < decision.score
    assert (decision.person_id, decision.reason) == (None, "two enrolled people fit about equally")
    assert match_scores(threshold + 0.01, threshold - 0.15).person_id == "0"


def test_min_score_raises_threshold_of_one_entry(rng):
    templates = generate_templates(rng, 1)
    matcher = GalleryMatcher(IMPOSTOR_DISTRIBUTION, 0.001, [GalleryEntry("a", templates, min_score=0.75)])
    probes = [generate_similar_template(rng, templates[0], score) for score in (0.7, 0.8)]
    assert [match_template(matcher, probe).person_id for probe in probes] == [
        None,
        "a",
    ]
    assert {match_template(matcher, probe).threshold for probe in probes} == {0.75}


def test_person_ids_stay_consistent_under_random_upserts_and_removals(rng):
    gallery, matcher, enrolled_indices = generate_templates(rng, 12), create_matcher([]), set()
    for index in rng.integers(12, size=150).tolist():
        if rng.random() < 0.6:
            matcher.upsert_entries([GalleryEntry(str(index), gallery[index][None])])
            enrolled_indices.add(index)
        else:
            matcher.remove_person(str(index))
            enrolled_indices.discard(index)
        probe_index = int(rng.integers(12))
        expected_id = str(probe_index) if probe_index in enrolled_indices else None
        assert match_template(matcher, gallery[probe_index]).person_id == expected_id


def test_parameters_override_defaults(rng):
    gallery = generate_templates(rng, 10)
    entries = [GalleryEntry(str(index), template[None]) for index, template in enumerate(gallery)]
    distribution = ImpostorDistribution(
        0.0, IMPOSTOR_DISTRIBUTION.sigma, 1.0, 0.3, parameters=ThresholdParameters(safety_factor=10)
    )
    matcher = GalleryMatcher(distribution, 0.001, entries, MatcherParameters(candidate_count=5))
    default_decision = match_template(create_matcher(gallery), gallery[0])
    decision = match_template(matcher, gallery[0])
    assert (len(default_decision.candidates), len(decision.candidates)) == (3, 5)
    assert decision.threshold > default_decision.threshold


def test_fit_recovers_impostor_distribution(rng):
    identities = generate_templates(rng, 200)
    templates = np.array(
        [generate_similar_template(rng, identity, 0.8) for identity in identities for _ in range(2)]
    )
    distribution = ImpostorDistribution.fit(templates, np.repeat(np.arange(200), 2))
    assert (distribution.mean, distribution.sigma) == pytest.approx(
        (0, IMPOSTOR_DISTRIBUTION.sigma), abs=0.003
    )
    assert 0.5 < np.tanh(distribution.genuine_low_quantile) < 0.64
