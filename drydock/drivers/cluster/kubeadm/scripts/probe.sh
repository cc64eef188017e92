# Says what the node is, and changes nothing.
. /etc/os-release
echo "os=${ID:-unknown}"
echo "addresses=$(ip -o address show up | while read -r _ _ _ address _; do printf '%s ' "${address%/*}"; done)"
echo "runtime=$(containerd --version 2>/dev/null | cut -d ' ' -f 3)"
[ ! -e /var/lib/etcd/member ] || echo etcd=yes
if is_ours; then
    echo kubernetes=ours
elif [ -e /etc/kubernetes/kubelet.conf ] || [ -e /var/lib/kubelet/kubeconfig ] || [ -e /var/lib/etcd/member ]; then
    echo kubernetes=foreign
else
    echo kubernetes=none
fi
