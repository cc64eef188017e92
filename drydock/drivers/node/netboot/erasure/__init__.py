"""The steps of a destroy, and the certificate that it earns."""
