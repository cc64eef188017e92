# Saves etcd's data as TARGET. The data directory is the one place that etcd's pod can write to on the node.
# A snapshot or a restore that failed may have left its copy.
rm -rf "$STATE"/snapshot-in-transit.* "$STATE/restore"
eval "kube $ETCDCTL snapshot save /var/lib/etcd/drydock-snapshot.db"
install -d -m 700 "${TARGET%/*}"
mv /var/lib/etcd/drydock-snapshot.db "$TARGET"
