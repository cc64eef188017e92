# Takes this cluster's Kubernetes off the node, and nobody else's. With KEEP_DATA_IN, etcd's data goes there.
if is_ours; then
    rm -f "$STATE"/snapshot-in-transit.*
    # A restore's own reset comes after it has unpacked its snapshot. Any other is of a node that leaves.
    [ -n "${KEEP_DATA_IN:-}" ] || rm -rf "$STATE/restore" "$STATE/etcd-snapshots" "$STATE/etcd-before-restore"
    dismantle
fi
