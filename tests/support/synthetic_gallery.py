"""Filling a gallery with seeded synthetic people."""

import numpy as np

from facestream.core.arrays import normalize_l2
from facestream.storage.gallery import Gallery
from facestream.storage.records import NewPhoto, PersonRecord
from facestream.storage.templates import load_gallery_snapshot, pack_template

PHOTOS_PER_PERSON = 3


def populate_gallery(state_directory, person_count):
    """Add people p0, p1, … with random templates and copies of a real portrait, up to `person_count`."""
    rng = np.random.default_rng(0)
    with Gallery(state_directory) as gallery, gallery.begin_transaction() as connection:
        portrait, model_id = connection.execute("SELECT portrait, model FROM photos, coordinates").fetchone()
        template_shape = load_gallery_snapshot(gallery, model_id).entries[0].templates.shape[1:]
        for index in range(person_count - gallery.count_people()):
            mean_template = rng.normal(size=template_shape)
            noise = 0.6 * rng.normal(size=(PHOTOS_PER_PERSON, *template_shape))
            photos = [
                NewPhoto(rng.bytes(32), 0.8, portrait, pack_template(template))
                for template in normalize_l2(mean_template + noise)
            ]
            gallery.enroll_person(PersonRecord(f"p{index}", f"Person {index}"), photos, model_id)
