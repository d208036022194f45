"""The archive in which the documentation carries the network files to a site without internet."""

import tarfile

from tests.support.command import MODELS_DIRECTORY


def write_models_archive(directory):
    """Write `models.tar` into `directory`."""
    with tarfile.open(directory / "models.tar", "w", dereference=True) as archive:
        archive.add(MODELS_DIRECTORY, "models", filter=lambda member: None if "/." in member.name else member)
