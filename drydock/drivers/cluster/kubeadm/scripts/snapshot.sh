# Saves etcd's data as TARGET. The data directory is the one place that etcd's pod can write to on the node.
eval "kube $ETCDCTL snapshot save /var/lib/etcd/drydock-snapshot.db"
install -d -m 700 "${TARGET%/*}"
mv /var/lib/etcd/drydock-snapshot.db "$TARGET"
