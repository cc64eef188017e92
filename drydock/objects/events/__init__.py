"""The typed events that webhooks deliver."""
