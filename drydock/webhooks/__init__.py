"""Sends the stored events to the receivers in `[webhooks] urls`."""
