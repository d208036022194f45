"""Reports that are derived from the history on each request. They store nothing."""
