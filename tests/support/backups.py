"""Reading backups with the `age` program, independently of facestream."""

import io
import subprocess
import zipfile


def generate_age_key(path):
    """Write a secret key to `path`, and return its public key."""
    subprocess.run(["age-keygen", "-o", path], capture_output=True, check=True)
    return subprocess.check_output(["age-keygen", "-y", path], text=True).strip()


def decrypt_backup(archive_path, key_path):
    """Return the `ZipFile` inside the backup at `archive_path`."""
    return zipfile.ZipFile(io.BytesIO(subprocess.check_output(["age", "-d", "-i", key_path, archive_path])))
