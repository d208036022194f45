"""The open-set protocol: enroll a subset of a dataset's people, then match mated and impostor probes."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facestream.application.enrollment import create_enroller
from facestream.core.arrays import FloatArray, normalize_l2
from facestream.core.errors import SetupError
from facestream.enrollment.request import EnrollmentRequest
from facestream.evaluation.baselines import BASELINE_RULES, DecisionRule, build_cosine_rule
from facestream.evaluation.metrics import OutcomeCounts, TopCandidate
from facestream.evaluation.probes import extract_probes
from facestream.recognition.matcher import GalleryEntry, GalleryMatcher
from facestream.recognition.track_template import TrackTemplate
from facestream.storage.gallery import Gallery
from facestream.storage.templates import load_gallery_snapshot
from facestream.training.dataset import LabeledPhoto
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.profile import Profile

FACESTREAM_RULE = "facestream"

type PathsByPerson = dict[int, list[Path]]
"""Photo paths by person label."""


@dataclass(frozen=True)
class OpenSetResult:
    gallery_size: int
    failed_enrollment_count: int
    """People whose photos were all rejected at enrollment. Their probes count as false negatives."""
    counts_by_rule: dict[str, OutcomeCounts]
    counts_by_label: dict[int, OutcomeCounts]
    """The outcomes of each person's probes under `FACESTREAM_RULE`."""

    @property
    def mated_probe_count(self) -> int:
        return self.counts_by_rule[FACESTREAM_RULE].mated_probe_count

    @property
    def impostor_probe_count(self) -> int:
        return self.counts_by_rule[FACESTREAM_RULE].impostor_probe_count

    def compute_rates(self) -> dict[str, dict[str, float | None]]:
        """Return each rule's TPIR, misidentification rate and FPIR, under their JSON output keys."""
        return {
            rule_name: {
                "named": counts.tpir,
                "wrong_name": counts.misidentification_rate,
                "strangers_named": counts.fpir,
            }
            for rule_name, counts in self.counts_by_rule.items()
        }


class OpenSetExperiment:
    """Embeds every photo once, and then evaluates any number of galleries.

    A person with more than `enrollment_photo_count` photos is eligible for a gallery, and is enrolled from
    that many leading photos. With `baseline_profile`, `BASELINE_RULES` are evaluated too, on its embeddings.
    `on_progress` is called once per photo and profile.
    """

    def __init__(
        self,
        paths_by_person: PathsByPerson,
        profile: Profile,
        enrollment_photo_count: int,
        on_progress: Callable[[], object],
        baseline_profile: Profile | None = None,
    ) -> None:
        self._paths_by_person = paths_by_person
        self._profile = profile
        self._enrollment_photo_count = enrollment_photo_count
        self.eligible_labels = _select_eligible_labels(paths_by_person, enrollment_photo_count)
        paths = [path for person_paths in paths_by_person.values() for path in person_paths]
        self._templates_by_path = extract_probes(paths, profile, _create_track_template, on_progress)
        self._baseline_embeddings_by_path: dict[Path, FloatArray | None] = {}
        if baseline_profile:
            self._baseline_embeddings_by_path = extract_probes(
                paths, baseline_profile, lambda face: normalize_l2(face.embedding), on_progress
            )
        self._entries_by_label = self._enroll_eligible_people()

    def sample_galleries(self, gallery_size: int | None, round_count: int, seed: int) -> list[list[int]]:
        """Return `round_count` random lists of `gallery_size` labels; for None, one list of all eligible."""
        if gallery_size is None:
            return [self.eligible_labels]
        if gallery_size > (eligible_count := len(self.eligible_labels)):
            raise SetupError(
                f"--people: {gallery_size} is too high (allowed: 1 to {eligible_count} for this directory)"
            )
        rng = np.random.default_rng(seed)
        return [rng.permutation(self.eligible_labels)[:gallery_size].tolist() for _ in range(round_count)]

    def run(self, galleries: Sequence[Sequence[int]], target_fpir: float) -> OpenSetResult:
        """Sum the outcomes over `galleries`, each a list of labels. All other people are its impostors."""
        baseline_rules = BASELINE_RULES if self._baseline_embeddings_by_path else {}
        counts_by_rule = {rule_name: OutcomeCounts() for rule_name in (FACESTREAM_RULE, *baseline_rules)}
        counts_by_label = {label: OutcomeCounts() for label in self._paths_by_person}
        for gallery_labels in galleries:
            trials = self._list_trials(set(gallery_labels))
            rules = {FACESTREAM_RULE: self._build_matcher_rule(gallery_labels, target_fpir)}
            paths_by_id = {str(label): self._get_enrollment_paths(label) for label in gallery_labels}
            for rule_name, cosine_rule in baseline_rules.items():
                rules[rule_name] = build_cosine_rule(
                    cosine_rule, paths_by_id, self._baseline_embeddings_by_path
                )
            for rule_name, match_probe in rules.items():
                for label, true_person_id, path in trials:
                    candidate = match_probe(path)
                    counts_by_rule[rule_name].record_probe(true_person_id, candidate)
                    if rule_name == FACESTREAM_RULE:
                        counts_by_label[label].record_probe(true_person_id, candidate)
        failed_enrollment_count = len(self.eligible_labels) - len(self._entries_by_label)
        return OpenSetResult(len(galleries[0]), failed_enrollment_count, counts_by_rule, counts_by_label)

    def _list_trials(self, gallery_labels: set[int]) -> list[tuple[int, str | None, Path]]:
        """Return the label, true person id (None for an impostor) and path of each photo not enrolled."""
        return [
            (label, str(label) if label in gallery_labels else None, path)
            for label, paths in self._paths_by_person.items()
            for path in paths[self._enrollment_photo_count if label in gallery_labels else 0 :]
        ]

    def _build_matcher_rule(self, gallery_labels: Sequence[int], target_fpir: float) -> DecisionRule:
        entries = [
            self._entries_by_label[label] for label in gallery_labels if label in self._entries_by_label
        ]
        matcher = GalleryMatcher(self._profile.model.impostor_distribution, target_fpir, entries)

        def match_probe(path: Path) -> TopCandidate | None:
            if (template := self._templates_by_path[path]) is None:
                return None
            decision = matcher.match_probe(template)
            if decision.impostor_probability is None:
                return None
            # Sweeping a threshold on this score is equivalent to sweeping `strangers_named`.
            score = -decision.impostor_probability
            return TopCandidate(decision.candidates[0].person_id, score, decision.person_id is not None)

        return match_probe

    def _get_enrollment_paths(self, label: int) -> list[Path]:
        return self._paths_by_person[label][: self._enrollment_photo_count]

    def _enroll_eligible_people(self) -> dict[int, GalleryEntry]:
        """Run the production enrollment, including its rejections, on a temporary gallery."""
        requests = [
            EnrollmentRequest(str(label), tuple(self._get_enrollment_paths(label)), str(label))
            for label in self.eligible_labels
        ]
        with tempfile.TemporaryDirectory() as directory, Gallery(Path(directory), create=False) as gallery:
            for _ in create_enroller(gallery, self._profile).enroll_people(requests):
                pass
            entries = load_gallery_snapshot(gallery, self._profile.model.id).entries
        return {int(entry.person_id): entry for entry in entries}


def group_paths_by_person(labeled_photos: Iterable[LabeledPhoto]) -> PathsByPerson:
    paths_by_person: PathsByPerson = {}
    for person_label, path in labeled_photos:
        paths_by_person.setdefault(person_label, []).append(path)
    return paths_by_person


def get_directory_names(paths_by_person: PathsByPerson, dataset_directory: Path) -> dict[int, str]:
    """Return the name of each person's subdirectory of `dataset_directory`, by label."""
    return {
        label: paths[0].relative_to(dataset_directory).parts[0] for label, paths in paths_by_person.items()
    }


def _create_track_template(face: FaceExtraction) -> TrackTemplate | None:
    quality = face.quality
    return TrackTemplate.from_face(face.template, quality.value, quality.yaw) if quality.is_usable else None


def _select_eligible_labels(paths_by_person: PathsByPerson, enrollment_photo_count: int) -> list[int]:
    max_photo_count = max(map(len, paths_by_person.values()))
    if max_photo_count < enrollment_photo_count:
        raise SetupError(
            f"--photos: {enrollment_photo_count} is too high "
            f"(allowed: 1 to {max_photo_count} for this directory)"
        )
    # If no person has an additional photo for a mated probe, the gallery can still measure the FPIR.
    min_photo_count = min(enrollment_photo_count + 1, max_photo_count)
    return [label for label, paths in paths_by_person.items() if len(paths) >= min_photo_count]
