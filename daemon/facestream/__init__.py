"""Face recognition for camera streams."""
