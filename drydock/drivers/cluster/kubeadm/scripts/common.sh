# Comes before each of the other scripts. They all run as root, and take their arguments as shell variables.
set -eu
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# A login's proxy is for the outside, and would stand between the members.
no_proxies() { unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY; }
# The node's own API server, which answers also while the cluster's endpoint does not.
kube() { (no_proxies && exec kubectl --kubeconfig=/etc/kubernetes/admin.conf --server="$SERVER" "$@"); }
# For polling, which with kubectl would take CPU from a control plane that is starting.
api_answers() { (no_proxies && exec curl --silent --show-error --fail --insecure --max-time 20 "$SERVER/readyz"); }
# FILES has a line for each file: its mode, its path and its content in base64.
write_files() {
    printf '%s\n' "$FILES" | while read -r mode path content; do
        mkdir -p "${path%/*}"
        (umask 077 && printf %s "$content" | base64 -d >"$path.new")
        chmod "$mode" "$path.new"
        mv "$path.new" "$path"
    done
}
is_ours() { [ "$(cat "$STATE/cluster" 2>/dev/null)" = "$CLUSTER" ]; }
ADDRESS_SERVICE=drydock-virtual-ip.service STEPPED_ASIDE=/run/drydock-stepped-aside
has_virtual_ip() { [ -n "$(ip -o address show to "$VIRTUAL_IP")" ]; }
release_virtual_ip() {
    if [ -e "/etc/systemd/system/$ADDRESS_SERVICE" ]; then
        systemctl disable --now "$ADDRESS_SERVICE"
        rm -f /etc/keepalived/drydock.conf /usr/libexec/keepalived/drydock-check-api
        rm "/etc/systemd/system/$ADDRESS_SERVICE"
    fi
}
dismantle() {
    release_virtual_ip
    # Without these, kubeadm does not wait for an API server that may be gone.
    rm -f /etc/kubernetes/admin.conf /etc/kubernetes/super-admin.conf
    if command -v kubeadm >/dev/null; then
        kubeadm reset --force --skip-phases=remove-etcd-member --cri-socket="$CRI_SOCKET"
    fi
    if [ -n "${KEEP_DATA_IN:-}" ] && [ -d /var/lib/etcd/member ]; then
        install -d -m 700 "$KEEP_DATA_IN"
        mv /var/lib/etcd/member "$KEEP_DATA_IN/"
    fi
    [ ! -d /var/lib/etcd ] || find /var/lib/etcd -mindepth 1 -delete
    # An upgrade leaves copies of etcd's data in there.
    rm -rf /etc/kubernetes/tmp "$STATE/kubeadm.yaml" "$STATE/cluster"
}
