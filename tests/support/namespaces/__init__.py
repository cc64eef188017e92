"""A real Kubernetes on one host, with each node in namespaces of its own."""
