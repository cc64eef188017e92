"""The serial console of a Redfish BMC, over its SSH."""
