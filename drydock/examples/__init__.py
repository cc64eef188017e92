"""Site designs to start from."""
