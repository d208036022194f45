"""Enrolling people in the gallery from directories, photos, videos and CSV files."""
