"""The `kubeadm` cluster driver: Kubernetes, built and looked after over SSH."""
