"""The definition of a fuzz target."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from hypothesis import strategies as st

from scripts.fuzz.mutation import mutate_bytes

# The directory is deleted when this object is finalized.
_TEMPORARY_DIRECTORY_HANDLE = tempfile.TemporaryDirectory()
TEMPORARY_DIRECTORY = Path(_TEMPORARY_DIRECTORY_HANDLE.name)


class FuzzTarget(NamedTuple):
    run_input: Callable[[Any], object]
    """Returns a truthy value if the input is accepted. Any exception is a failure."""
    build_seed: Callable[[], Any]
    mutate_input: Callable[[Any], st.SearchStrategy] = mutate_bytes
    rejection_errors: tuple[type[Exception], ...] = ()
    """The exceptions with which `run_input` may reject an input."""
