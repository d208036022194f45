"""Queries about the people whose `min_score` a correction has raised."""

from collections.abc import Iterable

from facestream.storage.gallery import Gallery
from facestream.storage.templates import build_id_filter


def list_template_models_of_corrected_people(
    gallery: Gallery, person_ids: Iterable[str] | None
) -> dict[str, set[str]]:
    """Return the model ids of the templates of each of `person_ids` (None: all) who has a `min_score`."""
    id_filter, id_parameters = build_id_filter("people.id", person_ids)
    model_ids_by_person: dict[str, set[str]] = {}
    for person_id, model_id in gallery.connection.execute(
        f"""SELECT people.id, model FROM people
        CROSS JOIN photos ON photos.person = people.id CROSS JOIN coordinates ON photo = photos.id
        WHERE least_score > 0 {id_filter}""",
        id_parameters,
    ):
        model_ids_by_person.setdefault(person_id, set()).add(model_id)
    return model_ids_by_person
