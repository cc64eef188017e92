# Turns swap off for good, since the kubelet refuses to start with it.
swapoff --all
[ ! -e /etc/fstab ] || sed -i -E 's/^([^#[:space:]]\S*\s+\S+\s+swap\s)/#\1/' /etc/fstab
# At boot, systemd turns on a swap partition that it finds by its type exactly when fstab names none.
systemctl mask swap.target
