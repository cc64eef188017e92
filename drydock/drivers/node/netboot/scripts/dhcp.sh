#!/bin/sh
# Applies a lease for busybox's udhcpc, which passes it in the environment.
[ "$1" = bound ] || exit 0
ip -4 address flush dev "$interface"
ip address add "$ip/${mask:-32}" dev "$interface"
[ -z "$router" ] || ip route replace default via "${router%% *}" dev "$interface"
set -- $staticroutes
while [ $# -ge 2 ]; do
    ip route replace "$1" via "$2" dev "$interface"
    shift 2
done
for server in $dns; do echo "nameserver $server"; done >/etc/resolv.conf
