# Makes the node fit for kubeadm, from whatever an earlier try left on it.
if is_ours; then dismantle; fi
mkdir -p "$STATE"
echo "$CLUSTER" >"$STATE/cluster"
write_files
modprobe --all overlay br_netfilter
/lib/systemd/systemd-sysctl /etc/sysctl.d/90-drydock-kubernetes.conf
# A configuration that is fit for the kubelet is the operator's own, from the image or a boot action.
if ! grep -qs 'SystemdCgroup *= *true' /etc/containerd/config.toml; then
    pause=$(kubeadm config images list --kubernetes-version="$VERSION" --image-repository="$IMAGES" | grep /pause:)
    mkdir -p /etc/containerd
    cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$pause"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/opt/cni/bin"
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/certs.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true
END
fi
systemctl daemon-reload
systemctl enable "$RUNTIME_SERVICE" "$KUBELET_SERVICE"
systemctl restart "$RUNTIME_SERVICE"
