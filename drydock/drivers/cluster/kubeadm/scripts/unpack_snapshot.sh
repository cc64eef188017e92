# Makes STAGE/data, the data of an etcd whose only member is this node at PEER_URL, from the snapshot in PACKED.
no_proxies
[ "$(sha256sum <"$PACKED" | cut -d ' ' -f 1)" = "$SHA256" ] || { echo "the snapshot is damaged" && exit 1; }
rm -rf "$STAGE/data"
(umask 077 && gzip --decompress <"$PACKED" >"$STAGE/snapshot.db")
# etcd's programs are only in its image. kubeadm pulls through the runtime's own mirrors and proxy, as ctr would not.
set -- --kubernetes-version="$(kubeadm version --output=short)" --image-repository="$IMAGES"
image=$(kubeadm config images list "$@" | grep /etcd:)
ctr --namespace=k8s.io images list --quiet | grep -qxF "$image" ||
    kubeadm config images pull "$@" --cri-socket="$CRI_SOCKET"
# The token gives the cluster a new id, so that a former member is not heard. The jump in revisions makes every watcher
# list again, where it would go on with a cache of what has been lost.
ctr --namespace=k8s.io run --rm --cgroup= --cpu-shares=0 --mount="type=bind,src=$STAGE,dst=/stage,options=rbind:rw" \
    "$image" "drydock-restore-$TOKEN" etcdutl snapshot restore /stage/snapshot.db --data-dir=/stage/data \
    --name="$NODE" --initial-cluster="$NODE=$PEER_URL" --initial-advertise-peer-urls="$PEER_URL" \
    --initial-cluster-token="$TOKEN" --bump-revision=1000000000 --mark-compacted
rm "$PACKED" "$STAGE/snapshot.db"
