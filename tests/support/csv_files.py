"""Reading CSV text as `facestream enroll` does."""

from facestream.enrollment.directory_import import build_requests


def import_csv(directory, content):
    """Write `content` to a CSV file next to two empty photos, and return what `build_requests` yields."""
    (directory / "photos").mkdir(exist_ok=True)
    for filename in ("zoë.jpg", "b.jpg"):
        (directory / "photos" / filename).touch()
    csv_path = directory / "staff.CSV"
    csv_path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(build_requests([csv_path]))
