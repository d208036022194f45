"""Matching time, startup time and live enrollment time as functions of the gallery size."""

import time
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import list_held_out_people
from facestream.core.arrays import normalize_l2
from facestream.media.demo_data import compose_frame, get_sample_photo_path, write_clip
from facestream.recognition.eigenspace.weights import compute_parallel_weights
from facestream.recognition.matcher import GalleryMatcher
from facestream.recognition.ranking import rank_candidates
from facestream.recognition.track_template import TrackTemplate, compute_similarity
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.records import NewPhoto, PersonRecord
from facestream.storage.templates import iterate_portraits, load_gallery_snapshot, pack_template
from facestream.vision.detection.photo import read_photo
from facestream.vision.detection.primary_face import select_central_face
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY
from tests.support.faces import load_face_image
from tests.support.system import wait_until

GALLERY_SIZES = (100, 500, 100_000)
# A smaller gallery lacks some of the people in the probes, so matching is not measured on it.
MIN_MATCHING_GALLERY_SIZE = 500
LIVE_ENROLLMENT_COUNT = 5


def _resize_gallery(gallery, model_id, gallery_size):
    """Delete real people, or add synthetic people with the same covariance and a copy of a real portrait."""
    real_entries = load_gallery_snapshot(gallery, model_id).entries
    gallery.forget_people(entry.person_id for entry in real_entries[gallery_size:])
    real_vectors = np.array([entry.templates[0, 0] for entry in real_entries])
    synthetic_vectors = np.random.default_rng(0).multivariate_normal(
        real_vectors.mean(axis=0), np.cov(real_vectors.T), gallery_size
    )
    (_, portrait), *_ = iterate_portraits(gallery, gallery.list_photo_ids(real_entries[0].person_id))
    with gallery.begin_transaction():
        for index, vector in enumerate(normalize_l2(synthetic_vectors[len(real_entries) :])):
            photo = NewPhoto(b"", 1.0, portrait, pack_template(vector[None]))
            gallery.enroll_person(PersonRecord(f"m{index}", f"Synthetic {index}"), [photo], model_id)


def _extract_mated_probes(context, profile):
    """Return the templates of the enrolled LFW people's photos that were not used for enrollment."""
    probes = []
    for person_directory in list_held_out_people(context.data_directory / "lfw"):
        if not (context.people_directory / person_directory.name).exists():
            continue
        for path in sorted(person_directory.iterdir())[1:]:
            photo = read_photo(path, profile.detector)
            if face := select_central_face(photo):
                probes.append(FaceExtraction(profile, photo.image, face).template)
    return probes


def _measure_matching(matcher, probes):
    """Print the CPU time per decision, and the rank-1 agreement with two exhaustive rankings."""
    durations_s = []
    for probe in probes:
        track_template = TrackTemplate.from_face(probe, 1.0)
        start_cpu_time_s = time.process_time()
        matcher.match_probe(track_template)
        durations_s.append(time.process_time() - start_cpu_time_s)
    solver_agreement_count = cosine_agreement_count = 0
    for probe in probes:
        adjusted_points = matcher.subspaces.compute_adjusted_points(probe)
        top_index = rank_candidates(matcher.subspaces, probe).person_indices[0]
        solver_agreement_count += top_index == compute_parallel_weights(adjusted_points, probe).argmax()
        cosine_agreement_count += top_index == compute_similarity(adjusted_points, probe).argmax()
    print(
        f"  one decision: median {median(durations_s) * 1000:.2f} ms; of {len(probes)} probes, rank 1 agrees",
        f"with the full solve on {solver_agreement_count} and with cosine on {cosine_agreement_count}",
    )


def _measure_live_service(cli, gallery_size):
    """Print the startup time and the live enrollment time.

    Startup ends when the gateway's metrics show that a worker has matched a face against the whole gallery.
    """
    frame = compose_frame([(load_face_image(2), 320, 180)])
    clip_path = write_clip(cli.directory / "still.mp4", [frame] * 30)
    cli.write_config(cameras={"door": {"source": str(clip_path), "loop": True, "liveness": False}})
    collector, start_time = cli.collect_events(), time.monotonic()
    service = cli.start_service()
    wait_until(lambda: service.get_metric('stage_seconds_count{stage="solve"}'))
    print(f"  startup to the first decision: {time.monotonic() - start_time:.1f} s")
    cli.write_config()
    command_durations_s, propagation_delays_s = [], []
    for added_count in range(1, LIVE_ENROLLMENT_COUNT + 1):
        start_time = time.monotonic()
        cli("enroll", "--name", f"New person {added_count}", get_sample_photo_path(added_count + 1, 1))
        enrollment_time = time.monotonic()
        wait_until(lambda expected=gallery_size + added_count: service.get_metric("people") == expected)
        command_durations_s.append(enrollment_time - start_time)
        propagation_delays_s.append(time.monotonic() - enrollment_time)
    print(
        f"  `enroll` of one person: {median(command_durations_s):.2f} s,",
        f"plus {median(propagation_delays_s):.2f} s to propagate to the hub",
    )
    collector.close()


def measure_gallery_scaling(context):
    settings = Settings(models=MODELS_DIRECTORY)
    profile = load_profile(settings)
    model, probes = profile.model, _extract_mated_probes(context, profile)
    for gallery_size in GALLERY_SIZES:
        with context.create_command_runner() as cli:
            with Gallery(cli.state_directory) as gallery:
                _resize_gallery(gallery, model.id, gallery_size)
                entries = load_gallery_snapshot(gallery, model.id).entries
            print(f"{gallery_size:,} people", flush=True)
            if gallery_size >= MIN_MATCHING_GALLERY_SIZE:
                with threadpool_limits(1):
                    _measure_matching(
                        GalleryMatcher(model.impostor_distribution, settings.strangers_named, entries), probes
                    )
            _measure_live_service(cli, gallery_size)
