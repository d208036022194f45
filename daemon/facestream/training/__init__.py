"""Fitting a recognition model to a directory of labeled photos, for `facestream train`."""
