no_proxies
kubeadm certs check-expiration --output=json
