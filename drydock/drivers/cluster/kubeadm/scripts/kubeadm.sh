# Writes FILES, and runs kubeadm with the shell words in ARGUMENTS.
no_proxies
write_files
trap 'rm -f "$STATE/kubeadm.yaml"' EXIT
eval "kubeadm $ARGUMENTS"
