"""Redfish BMCs. What is known of each vendor is in `quirks`, and what is learnt of one BMC in `forms`."""
