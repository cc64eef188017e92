"""What a kubeadm node fetches from the internet, made of conda-forge's and Debian's programs and served in the lab."""
