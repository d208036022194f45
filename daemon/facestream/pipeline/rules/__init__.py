"""From events to alerts and snapshots."""
