"""The `maas` node driver: Canonical's MAAS commissions and installs the machines."""
