# Takes this cluster's Kubernetes off the node, and nobody else's. With KEEP_DATA_IN, etcd's data goes there.
if is_ours; then dismantle; fi
