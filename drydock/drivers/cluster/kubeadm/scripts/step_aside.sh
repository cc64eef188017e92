# Hands the virtual IP to a peer until this job ends, however it ends: keepalived's check fails while the lock is held.
if grep -qs unicast_peer /etc/keepalived/drydock.conf; then
    exec 7>"$STEPPED_ASIDE"
    flock 7
    # If no peer is well, the address stays.
    waited=0
    while has_virtual_ip && [ $((waited += 1)) -le 20 ]; do sleep 1; done
fi
