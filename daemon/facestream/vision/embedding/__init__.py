"""Face aligners and embedders."""
