"""The sequence from a detection to a template: quality assessment, alignment, embedding and projection."""

from functools import cached_property

import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.media.image import PlanarImage
from facestream.recognition.projection import PcaProjector
from facestream.vision.detection.types import FaceDetection
from facestream.vision.embedding.combined import CombinedEmbedder
from facestream.vision.measurements import FaceMeasurements
from facestream.vision.portrait import Portrait
from facestream.vision.profile import Profile
from facestream.vision.quality import QualityScore, measure_face, score_measurements
lazy from facestream.vision.detection.photo import DetectedPhoto


class FaceExtraction:
    """The processing stages of one face. Each is computed on first access, so unused stages cost nothing.

    `refine_landmarks` is for detections in video, which are not refined yet. Refinement costs an
    inference, so it follows quality assessment. An instance keeps `image` in memory.
    """

    def __init__(
        self,
        profile: Profile,
        image: PlanarImage,
        detection: FaceDetection,
        *,
        refine_landmarks: bool = False,
    ) -> None:
        self.image, self.detection = image, detection
        self._profile, self._needs_refinement = profile, refine_landmarks

    @cached_property
    def measurements(self) -> FaceMeasurements:
        return measure_face(self.detection, self.image)

    @cached_property
    def quality(self) -> QualityScore:
        return score_measurements(self.measurements)

    @cached_property
    def crop(self) -> ImageArray:
        """The aligned face, of the aligner's `crop_shape`."""
        return self._profile.aligner.align_face(self.image, self._refined_detection.landmarks)

    @cached_property
    def portrait(self) -> Portrait:
        return Portrait.from_detection(self.image, self._refined_detection)

    @cached_property
    def embedding(self) -> FloatArray:
        """(dimension,): the embedder's output for `crop`."""
        return _embed_crop(self._profile, self.crop)

    @cached_property
    def template(self) -> FloatArray:
        """(parts, dimensions): `embedding` projected into the universal eigenspace, for use as a probe."""
        return _project_embedding(self._profile, self.embedding)

    @cached_property
    def enrollment_template(self) -> FloatArray:
        """(parts, dimensions): the template for the gallery, with noise suppression (Eq. 22)."""
        return _project_embedding(self._profile, self.embedding, is_enrollment=True)

    @cached_property
    def _refined_detection(self) -> FaceDetection:
        if self._needs_refinement:
            return self._profile.detector.refine_landmarks(self.image, self.detection)
        return self.detection


class StagedTemplate:
    """The probe template of an aligned `crop`, and a cheaper approximation whose work it reuses."""

    def __init__(self, profile: Profile, crop: ImageArray) -> None:
        self._profile, self._crop = profile, crop
        self._partial_embeddings: FloatArray | None = None

    def compute_partial_template(self) -> FloatArray | None:
        """Return the template from the embedder's fastest network, or None if it has only one."""
        embedder, projector = self._profile.embedder, self._profile.model.projector
        if not isinstance(embedder, CombinedEmbedder) or not isinstance(projector, PcaProjector):
            return None
        self._partial_embeddings = embedder.embed_partially(self._crop[None])
        return projector.project_partial_embeddings(self._partial_embeddings / embedder.embedding_norm)[0]

    def compute_full_template(self) -> FloatArray:
        profile, partial_embeddings = self._profile, self._partial_embeddings
        if partial_embeddings is None:
            return compute_template(profile, self._crop)
        assert isinstance(profile.embedder, CombinedEmbedder)
        embeddings = profile.embedder.complete_embeddings(self._crop[None], partial_embeddings)
        return _project_embedding(profile, embeddings[0])


def extract_faces(profile: Profile, photo: DetectedPhoto) -> list[FaceExtraction]:
    """Return one `FaceExtraction` for each of `photo.faces`, in the same order."""
    return [FaceExtraction(profile, photo.image, face) for face in photo.faces]


def compute_template(profile: Profile, crop: ImageArray) -> FloatArray:
    """Return the (parts, dimensions) probe template of an aligned `crop`."""
    return _project_embedding(profile, _embed_crop(profile, crop))


def compute_portrait_template(profile: Profile, portrait: Portrait) -> FloatArray:
    """Return the (parts, dimensions) enrollment template of a stored `portrait`."""
    crop = profile.aligner.align_face(*portrait.decode_and_locate_landmarks(profile.detector))
    return _project_embedding(profile, _embed_crop(profile, crop), is_enrollment=True)


def warm_up_embedder(profile: Profile) -> None:
    """Load the calling thread's embedder network now, so that the first face is not delayed."""
    compute_template(profile, np.full(profile.aligner.crop_shape, 128, np.uint8))


def _embed_crop(profile: Profile, crop: ImageArray) -> FloatArray:
    return profile.embedder.embed_faces(crop[None])[0]


def _project_embedding(profile: Profile, embedding: FloatArray, *, is_enrollment: bool = False) -> FloatArray:
    return profile.model.projector.project_embeddings(embedding[None], is_enrollment=is_enrollment)[0]
