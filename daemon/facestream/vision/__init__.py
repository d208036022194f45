"""Face detection, tracking, quality assessment, alignment and embedding."""
