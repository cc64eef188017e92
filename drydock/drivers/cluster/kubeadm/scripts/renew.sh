no_proxies
kubeadm certs renew all
