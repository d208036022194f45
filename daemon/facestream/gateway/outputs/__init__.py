"""Delivery of events and alerts to the MQTT broker, webhooks and notification targets."""
