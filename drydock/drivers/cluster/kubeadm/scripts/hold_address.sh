# Has keepalived compete with PEERS for VIRTUAL_IP, on the interface that has ADDRESS.
interface=$(ip -o address show to "$ADDRESS" | { read -r _ name _ && echo "$name"; } || true)
[ -n "$interface" ] || { echo "no interface has the address $ADDRESS" >&2 && exit 1; }
umask 022
config=/etc/keepalived/drydock.conf
# SELinux lets keepalived run any script in this directory.
check=/usr/libexec/keepalived/drydock-check-api
mkdir -p "${config%/*}" "${check%/*}"
cat >"$check.new" <<END
#!/bin/sh
flock --nonblock --shared $STEPPED_ASIDE true &&
    curl --silent --fail --insecure --noproxy '*' --max-time 4 --output /dev/null '$SERVER/readyz'
END
chmod 755 "$check.new"
mv "$check.new" "$check"
unicast=
[ -z "$PEERS" ] || unicast=$(printf 'unicast_src_ip %s\n    unicast_peer {\n%s\n    }' "$ADDRESS" "$PEERS")
cat >"$config.new" <<END
global_defs {
    vrrp_version 3
    script_user root
    enable_script_security
    # With no peers keepalived multicasts. These groups are for experiments, so no router takes it for one of its own.
    vrrp_mcast_group4 224.0.0.254
    vrrp_mcast_group6 ff02::114
    # Switches and routers can miss the first announcement of a move.
    vrrp_garp_master_refresh 30
}
# A failed check only lowers the priority, so the address is held also before the first API server is up.
vrrp_script api_server {
    script $check
    interval 2
    timeout 5
    fall 2
    rise 1
    weight -50
    init_fail
}
# All have one priority, so the address does not move back when a control plane recovers.
vrrp_instance api {
    state BACKUP
    priority 100
    interface $interface
    virtual_router_id $ROUTER_ID
    $unicast
    virtual_ipaddress {
        $VIRTUAL_IP/$PREFIX
    }
    track_script {
        api_server
    }
}
END
# A unit of its own leaves the package's to whatever else the operator uses keepalived for.
cat >"/etc/systemd/system/$ADDRESS_SERVICE" <<END
[Unit]
Description=The virtual IP of the Kubernetes API
Wants=network-online.target
After=network-online.target

[Service]
ExecStart=/usr/sbin/keepalived --dont-fork --log-console --no-syslog --vrrp --use-file=$config \\
    --pid=/run/keepalived-drydock.pid --vrrp_pid=/run/keepalived-drydock-vrrp.pid
ExecReload=/bin/kill -HUP \$MAINPID
KillMode=mixed
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
END
if systemctl is-active --quiet "$ADDRESS_SERVICE" && [ "$(cat "$config.new")" = "$(cat "$config")" ]; then
    rm "$config.new"
else
    mv "$config.new" "$config"
    systemctl daemon-reload
    systemctl enable "$ADDRESS_SERVICE"
    systemctl reload-or-restart "$ADDRESS_SERVICE"
fi
