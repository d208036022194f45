"""The hub role: it converts frame reports to recognition jobs, and recognition results to events."""
