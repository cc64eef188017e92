"""Redfish BMCs. sushy knows the vendors' quirks; logins, trust and time limits are handled here."""
