"""The SQLite databases and other files in the state directory. All SQL is in this package."""
