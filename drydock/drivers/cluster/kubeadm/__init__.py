"""The `kubeadm` engine: Kubernetes, built and looked after over SSH."""
