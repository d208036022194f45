"""Other systems' decision rules, on the features that those systems use: SFace embeddings alone."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray, normalize_l2
from facestream.evaluation.metrics import TopCandidate
from facestream.settings.models import Settings
from facestream.vision.profile import Profile, load_profile

type DecisionRule = Callable[[Path], TopCandidate | None]
"""Returns the top candidate for a probe photo, or None if it has no usable face."""


class CosineRule(NamedTuple):
    """A fixed threshold on the cosine similarity of unprojected embeddings."""

    threshold: float
    uses_mean_embedding: bool
    """Whether a person is represented by their mean embedding, rather than by each photo's."""


BASELINE_RULES = {"stock SFace": CosineRule(0.363, False), "Frigate's rule": CosineRule(0.41, True)}


def load_baseline_profile(settings: Settings) -> Profile | None:
    """Return the profile of SFace alone, whichever embedder `settings` selects; None for `classic`."""
    if settings.profile != "neural":
        return None
    return load_profile(settings.model_copy(update={"embedder": "sface", "eigenspace": None}))


def build_cosine_rule(
    rule: CosineRule,
    enrollment_paths_by_id: Mapping[str, Sequence[Path]],
    embeddings_by_path: Mapping[Path, FloatArray | None],
) -> DecisionRule:
    """Return `rule` for one gallery. Embeddings are L2-normalized, or None for a photo with no face."""
    person_ids, rows = [], []
    for person_id, paths in enrollment_paths_by_id.items():
        embeddings = [embedding for path in paths if (embedding := embeddings_by_path[path]) is not None]
        if embeddings and rule.uses_mean_embedding:
            embeddings = [normalize_l2(np.mean(embeddings, axis=0))]
        person_ids += [person_id] * len(embeddings)
        rows += embeddings
    gallery_embeddings = np.array(rows)

    def match_probe(path: Path) -> TopCandidate | None:
        if not person_ids or (embedding := embeddings_by_path[path]) is None:
            return None
        scores = gallery_embeddings @ embedding
        max_score = float(scores.max())
        return TopCandidate(person_ids[scores.argmax()], max_score, max_score >= rule.threshold)

    return match_probe
