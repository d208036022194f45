"""Use cases that the CLI and the HTTP routes share."""
