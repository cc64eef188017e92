"""A machine's hardware over Redfish: its health, firmware, settings, storage and log."""
