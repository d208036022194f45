import numpy as np
import pytest

from facestream.recognition.eigenspace.subspaces import fit_person_subspaces
from facestream.recognition.subspace_index import SubspaceIndex


def test_random_incremental_updates_match_batch_fit():
    rng = np.random.default_rng(0)
    subspace_index, templates_by_person = SubspaceIndex(fit_person_subspaces([])), []
    for _ in range(100):
        index = int(rng.integers(len(templates_by_person) + 1))
        if index < len(templates_by_person) and rng.random() < 0.15:
            subspace_index.remove_person(index)
            templates_by_person[index] = templates_by_person[-1]
            templates_by_person.pop()
        else:
            templates_by_person[index : index + 1] = [rng.normal(size=(rng.integers(1, 5), 2, 9))]
            subspace_index.set_person(index, fit_person_subspaces([templates_by_person[index]]))
        assert len(subspace_index) == len(templates_by_person)
    assert len(templates_by_person) > 3
    for field_name, expected in vars(fit_person_subspaces(templates_by_person)).items():
        np.testing.assert_allclose(getattr(subspace_index.subspaces, field_name), expected, atol=1e-5)


def test_out_of_range_index_raises_index_error():
    subspace = fit_person_subspaces([np.ones((1, 1, 4))])
    with pytest.raises(IndexError, match="index=2 is out of range"):
        SubspaceIndex(subspace).set_person(2, subspace)
    with pytest.raises(IndexError, match="index=1 is out of range"):
        SubspaceIndex(subspace).remove_person(1)
