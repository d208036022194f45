"""The baseline: a typical single-threaded OpenCV loop, as a user would write it without facestream.

python -m benchmarks.baseline VIDEO_OR_URL_OR_PHOTO... [--gallery FILE] [--substream URL]
"""

import argparse
import itertools
import json
import math
import threading
import time
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

from facestream.inference.manifest import MANIFEST
from facestream.media.discovery import PHOTO_SUFFIXES
from tests.support.command import MODELS_DIRECTORY

FRAME_STRIDE = 6
DETECTION_SIZE_WH = (640, 360)
EMBEDDING_DIMENSION = 128
# The cosine similarity threshold that OpenCV documents for SFace.
DEFAULT_SFACE_THRESHOLD = 0.363
# The gated loop's motion detection: frame differencing on a small, blurred copy of the substream.
MOTION_SIZE_WH = (160, 90)
MOTION_THRESHOLD_GRAY_LEVELS = 25
MIN_MOTION_PIXEL_COUNT = 10
MOTION_HOLD_S = 2.0


class OpenCvBaseline:
    """Detects faces with YuNet, embeds them with SFace, and matches them by cosine similarity."""

    def __init__(self):
        cv2.setNumThreads(1)
        detector_path = MODELS_DIRECTORY / MANIFEST.networks["yunet-2023mar"].files[0].filename
        embedder_path = MODELS_DIRECTORY / MANIFEST.embedders["sface"].files[0].filename
        self._detector = cv2.FaceDetectorYN.create(str(detector_path), "", DETECTION_SIZE_WH)
        self._embedder = cv2.FaceRecognizerSF.create(str(embedder_path), "")
        self._gallery_names = []
        self._gallery_embeddings = np.zeros((0, EMBEDDING_DIMENSION), np.float32)
        self.matches = []
        """The (source, person name) of each face that reached the threshold."""

    def warm_up_detector(self):
        list(self._embed_faces(np.zeros((*DETECTION_SIZE_WH[::-1], 3), np.uint8), DETECTION_SIZE_WH))

    def save_gallery(self, photo_paths, gallery_path):
        """Write the embedding of each photo's largest face, under the name of the photo's directory."""
        embeddings_by_name = {
            path.parent.name: embedding
            for path in photo_paths
            for embedding in itertools.islice(self._embed_photo(path), 1)
        }
        np.savez(gallery_path, names=list(embeddings_by_name), embeddings=list(embeddings_by_name.values()))

    def load_gallery(self, gallery_path):
        self._gallery_names, self._gallery_embeddings = np.load(gallery_path).values()

    def identify_on_motion(self, source, substream, max_frame_count):
        """Run the loop on `source` only while `substream` shows motion. Return the substream's frame count.

        `source` is disconnected in between, so an idle camera costs only its substream.
        """
        capture = cv2.VideoCapture(substream, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        previous_image, thread, hold_end_time = None, None, -math.inf
        for _ in range(max_frame_count):
            image = cv2.cvtColor(cv2.resize(capture.read()[1], MOTION_SIZE_WH), cv2.COLOR_BGR2GRAY)
            image = cv2.GaussianBlur(image, (5, 5), 0)
            difference = cv2.absdiff(image, image if previous_image is None else previous_image)
            previous_image = image
            if np.count_nonzero(difference > MOTION_THRESHOLD_GRAY_LEVELS) >= MIN_MOTION_PIXEL_COUNT:
                hold_end_time = time.monotonic() + MOTION_HOLD_S
                if not (thread and thread.is_alive()):
                    arguments = source, None, lambda: time.monotonic() < hold_end_time  # noqa: B023
                    thread = threading.Thread(target=self.identify_source, args=arguments)
                    thread.start()
        if thread:
            thread.join()
        return max_frame_count

    def identify_source(self, source, max_frame_count, should_continue=lambda: True):
        """Append the matches in a photo, video or stream to `matches`. Return the number of frames read."""
        if Path(source).suffix.lower() in PHOTO_SUFFIXES:
            self._match_embeddings(source, self._embed_photo(source))
            return 1
        capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        frame_count = 0
        while frame_count != max_frame_count and should_continue():
            has_frame, image = capture.read()
            if not has_frame:
                break
            if frame_count % FRAME_STRIDE == 0:
                self._match_embeddings(source, self._embed_faces(image, DETECTION_SIZE_WH))
            frame_count += 1
        return frame_count

    def _embed_faces(self, image, detection_size_wh):
        """Yield the L2-normalized embedding of each face in `image`, in order of decreasing width."""
        self._detector.setInputSize(detection_size_wh)
        _, faces = self._detector.detect(cv2.resize(image, detection_size_wh))
        for face in () if faces is None else faces[np.argsort(-faces[:, 2])]:
            # The first 14 values are seven (x, y) pairs: the box's corner and size, and five landmarks.
            scale_xy = [image.shape[1] / detection_size_wh[0], image.shape[0] / detection_size_wh[1]]
            face[:14] *= np.tile(scale_xy, 7)
            embedding = self._embedder.feature(self._embedder.alignCrop(image, face))[0]
            yield embedding / np.linalg.norm(embedding)

    def _embed_photo(self, path):
        """Return `_embed_faces` for a photo, with detection at no more than 640 pixels, as for frames."""
        image = cv2.imread(str(path))
        scale = min(DETECTION_SIZE_WH[0] / max(image.shape), 1)
        return self._embed_faces(image, (round(image.shape[1] * scale), round(image.shape[0] * scale)))

    def _match_embeddings(self, source, embeddings):
        for embedding in embeddings:
            scores = self._gallery_embeddings @ embedding
            if scores.max(initial=0) >= DEFAULT_SFACE_THRESHOLD:
                self.matches.append((source, self._gallery_names[scores.argmax()]))


def decode_source(source, max_frame_count):
    """Decode `source` on one thread, and return the number of frames."""
    with av.open(source, options={"rtsp_transport": "tcp"}) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in itertools.islice(container.decode(video=0), max_frame_count))


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--gallery", type=Path, help="the .npz file to read, or with --enroll to write")
    parser.add_argument("--enroll", type=Path, help="a directory with one subdirectory of photos per person")
    parser.add_argument("--frames", type=int, help="the maximum number of frames to read from each source")
    parser.add_argument(
        "--substream", help="gate the loop by motion on this stream, which --frames then counts"
    )
    parser.add_argument("--decode", action="store_true", help="only decode the sources, with PyAV")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    baseline = OpenCvBaseline()
    if arguments.gallery and not arguments.enroll:
        baseline.load_gallery(arguments.gallery)
    baseline.warm_up_detector()

    process_source = decode_source if arguments.decode else baseline.identify_source
    if arguments.substream:
        process_source = partial(baseline.identify_on_motion, substream=arguments.substream)
    start_cpu_time_s = time.process_time()
    image_count = sum(
        process_source(source, max_frame_count=arguments.frames) for source in arguments.sources
    )
    if arguments.enroll:
        photo_paths = list(arguments.enroll.glob("*/*"))
        baseline.save_gallery(photo_paths, arguments.gallery)
        image_count += len(photo_paths)
    result = {
        "cpu_ms_per_image": (time.process_time() - start_cpu_time_s) / image_count * 1000,
        "image_count": image_count,
        "identified_names": sorted({name for _, name in baseline.matches}),
        "matches": baseline.matches,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
