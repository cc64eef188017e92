"""The parts of a simulated machine that have Redfish resources of their own, such as its BIOS and its log."""
