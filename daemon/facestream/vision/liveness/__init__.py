"""Presentation-attack detection: a classifier for single frames, and the cues that a fixed camera adds."""
