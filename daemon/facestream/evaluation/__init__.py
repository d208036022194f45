"""Measuring recognition accuracy on labeled faces."""
