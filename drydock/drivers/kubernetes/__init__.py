"""Drivers that keep Kubernetes nodes in step with the design."""
