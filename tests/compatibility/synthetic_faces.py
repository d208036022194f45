"""Procedurally drawn faces that both profiles' detectors accept. They depict no real person."""

import av
import cv2
import numpy as np

IMAGE_SIZE = 256
BACKGROUND_LEVEL = 110
FRAME_RATE = 10


def draw_face(identity_seed, photo_index=0):
    """Return a BGR image. `identity_seed` sets geometry and colors; `photo_index` sets pose and noise."""
    random = np.random.default_rng(identity_seed)
    skin = np.array([140, 170, 215]) * random.uniform(0.65, 1.1)
    hair = random.uniform(10, 70, 3)
    half_width, eye_x, eye_y, nose_y, mouth_y, mouth_width, brow_y, hair_y = (
        int(random.integers(*bounds))
        for bounds in [(52, 64), (22, 29), (112, 120), (140, 150), (164, 174), (15, 26), (11, 17), (58, 80)]
    )
    image = np.full((IMAGE_SIZE, IMAGE_SIZE, 3), BACKGROUND_LEVEL, np.uint8)

    def draw_ellipse(center, axes, color):
        cv2.ellipse(image, center, axes, 0, 0, 360, np.asarray(color, float).tolist(), -1, cv2.LINE_AA)

    draw_ellipse((128, 210), (32, 50), skin * 0.7)
    draw_ellipse((128, 105), (half_width + 8, 72), hair)
    draw_ellipse((128, 128), (half_width, 78), skin)
    draw_ellipse((128, hair_y - 8), (half_width - 12, 16), hair)
    for side in (-1, 1):
        draw_ellipse((128 + side * eye_x, eye_y - 2), (18, 12), skin * 0.65)
        draw_ellipse((128 + side * 13, nose_y - 6), (4, 12), skin * 0.8)
    draw_ellipse((128, nose_y + 2), (13, 5), skin * 0.65)
    image = cv2.GaussianBlur(image, (0, 0), 3)
    for side in (-1, 1):
        x = 128 + side * eye_x
        draw_ellipse((x, eye_y), (11, 5), (190, 190, 195))
        draw_ellipse((x, eye_y), (5, 5), hair * 0.6)
        draw_ellipse((x, eye_y - brow_y), (15, 3), hair)
        draw_ellipse((128 + side * 7, nose_y + 2), (3, 2), skin * 0.3)
    draw_ellipse((128, mouth_y), (mouth_width, 6), skin * [0.6, 0.5, 0.75])
    draw_ellipse((128, mouth_y), (mouth_width, 1), skin * 0.25)
    texture = cv2.GaussianBlur(random.normal(0, 110, image.shape[:2]), (0, 0), 4)

    random = np.random.default_rng([identity_seed, photo_index, 1])
    image = np.clip(image + (texture + random.normal(0, 2, texture.shape))[..., None], 0, 255).astype(
        np.uint8
    )
    pose = cv2.getRotationMatrix2D((128, 128), random.uniform(-5, 5), random.uniform(0.92, 1.05))
    return cv2.warpAffine(image, pose, image.shape[:2], borderMode=cv2.BORDER_REPLICATE)


def write_photos(directory, identity_seeds, photo_count):
    """Write `photo_count` JPEG files to one subdirectory per identity, and return `directory`."""
    for seed in identity_seeds:
        (directory / f"person-{seed}").mkdir(parents=True)
        for index in range(photo_count):
            cv2.imwrite(directory / f"person-{seed}" / f"{index}.jpg", draw_face(seed, index))
    return directory


def write_video(path, images, visible_s=2, empty_s=4):
    """Write a video that shows `images` side by side for `visible_s`, then no face for `empty_s`."""
    frame = np.hstack(images)
    frames = [frame] * (visible_s * FRAME_RATE)
    frames += [np.full_like(frame, BACKGROUND_LEVEL)] * (empty_s * FRAME_RATE)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FRAME_RATE, options={"preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = frame.shape[:2]
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())
    return path


def write_illumination_dataset(directory):
    """Write eight random Lambertian surfaces under six lights, and return the lights' file stems."""
    angles = [(0, 0), (-35, -20), (35, -20), (0, 45), (10, 0), (-20, 10)]
    stems = [f"A{azimuth:+04}E{elevation:+03}" for azimuth, elevation in angles]
    random = np.random.default_rng(0)
    for index in range(8):
        (directory / f"person-{index}").mkdir(parents=True)
        normals = random.normal([0, 0, 1], 0.15, (30, 24, 3))
        for stem, (azimuth, elevation) in zip(stems, np.radians(angles), strict=True):
            light = [
                np.sin(azimuth) * np.cos(elevation),
                np.sin(elevation),
                np.cos(azimuth) * np.cos(elevation),
            ]
            image = np.clip(150 * normals @ light, 0, 255).astype(np.uint8)
            cv2.imwrite(directory / f"person-{index}" / f"{stem}.png", image)
    return stems
