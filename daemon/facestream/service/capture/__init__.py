"""The capture role: it decodes and analyzes camera streams, and sends frame reports to the hub."""
