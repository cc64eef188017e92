# Enables the units that are its arguments, reports the first boot, and only then starts them.
report() {
    post "$url" "X-Agent-Token: $token" "{\"kind\": \"$1\", \"message\": $(json "$2"), \"result\": {\"survey\": $(json "$3")}}"
    rm -f "$0"
}

for unit; do
    if ! fault=$(systemctl enable -- "$unit" 2>&1); then
        report boot_failed "systemd cannot enable the unit $unit: $fault" ""
        exit 1
    fi
    state=$(systemctl show --property=LoadState --value -- "${unit##*/}")
    if [ "$state" != loaded ]; then
        report boot_failed "systemd cannot load the unit ${unit##*/}: $state" ""
        exit 1
    fi
done
report booted "$(cat /etc/ssh/ssh_host_ed25519_key.pub 2>/dev/null)" "$(sh -c "$survey")"
for unit; do
    systemctl start --no-block -- "${unit##*/}"
done
