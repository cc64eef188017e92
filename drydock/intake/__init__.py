"""From a sheet or NetBox to BaremetalNode documents, for a person to review and commit."""
