#!/bin/sh
# Applies a lease for busybox's udhcpc, which passes it in the environment.
[ "$1" = bound ] || exit 0
ip -4 address flush dev "$interface"
ip address add "$ip/${mask:-32}" dev "$interface"
# The kernel takes a gateway outside the lease's network only when told that it is a neighbour.
route() { ip route replace "$1" via "$2" dev "$interface" || ip route replace "$1" via "$2" dev "$interface" onlink; }
[ -z "$router" ] || route default "${router%% *}"
set -- $staticroutes
while [ $# -ge 2 ]; do
    route "$1" "$2"
    shift 2
done
for server in $dns; do echo "nameserver $server"; done >/etc/resolv.conf
