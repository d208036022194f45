"""The settings models, and loading and validating their values."""
