"""A mutable collection of per-person subspaces, with amortized constant-time updates."""

import numpy as np

from facestream.recognition.eigenspace.subspaces import PersonSubspaces


class SubspaceIndex:
    """Stores copies of the subspaces passed to it. `subspaces` is a view, valid until the next update."""

    def __init__(self, subspaces: PersonSubspaces) -> None:
        self._buffer = self.subspaces = subspaces
        self._grow_buffer(subspaces)

    def __len__(self) -> int:
        return len(self.subspaces)

    def set_person(self, index: int, subspace: PersonSubspaces) -> None:
        """Store the one person in `subspace` at `index`. An `index` of `len(self)` appends."""
        if not 0 <= index <= len(self):
            raise IndexError(f"index={index} is out of range for {len(self)} people")
        if not len(self) or index == len(self._buffer):
            self._grow_buffer(subspace)
        for field_name, array in vars(self._buffer).items():
            array[index] = getattr(subspace, field_name)[0]
        self.subspaces = self._buffer.select_people(slice(max(len(self), index + 1)))

    def remove_person(self, index: int) -> None:
        """Remove the person at `index`, and move the last person to that index."""
        if not 0 <= index < len(self):
            raise IndexError(f"index={index} is out of range for {len(self)} people")
        last_index = len(self) - 1
        for array in vars(self._buffer).values():
            array[index] = array[last_index]
            array[last_index] = 0
        self.subspaces = self._buffer.select_people(slice(last_index))

    def _grow_buffer(self, prototype: PersonSubspaces) -> None:
        """Double the capacity, with the row shapes of `prototype`. Unwritten pages use no physical memory."""
        person_count = len(self)
        arrays = {
            field_name: np.zeros((2 * person_count + 1, *array.shape[1:]), array.dtype)
            for field_name, array in vars(prototype).items()
        }
        if person_count:
            for field_name, array in arrays.items():
                array[:person_count] = getattr(self.subspaces, field_name)
        self._buffer = PersonSubspaces(**arrays)
        self.subspaces = self._buffer.select_people(slice(person_count))
