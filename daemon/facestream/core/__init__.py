"""Errors, array types, geometry, files, URLs and concurrency helpers that any package may import."""
