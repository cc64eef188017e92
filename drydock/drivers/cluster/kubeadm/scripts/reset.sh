# Takes this cluster's Kubernetes off the node, and nobody else's.
if is_ours; then dismantle; fi
