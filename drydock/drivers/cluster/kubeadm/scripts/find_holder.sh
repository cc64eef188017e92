# Prints who else has VIRTUAL_IP, if anybody does. A machine must answer ARP for it, whatever its firewall drops.
if [ -e "/etc/systemd/system/$ADDRESS_SERVICE" ]; then
    return
elif has_virtual_ip; then
    echo "this node itself"
else
    ip neighbour flush to "$VIRTUAL_IP"
    curl --silent --insecure --noproxy '*' --max-time 4 --output /dev/null "$VIRTUAL_URL" || true
    ip neighbour show to "$VIRTUAL_IP" nud reachable nud stale nud delay | sed -n 's/.* lladdr \(\S*\).*/\1/p'
fi
