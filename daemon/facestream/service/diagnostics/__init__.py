"""The checks of `facestream doctor`."""
