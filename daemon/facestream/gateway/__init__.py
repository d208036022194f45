"""The gateway process: the HTTP API, the dashboard, MQTT and webhooks. It is an ordinary hub subscriber."""
