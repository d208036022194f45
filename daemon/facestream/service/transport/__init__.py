"""ZeroMQ endpoints, CURVE keys and the wire protocol between processes."""
