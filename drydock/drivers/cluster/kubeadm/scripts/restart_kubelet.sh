systemctl daemon-reload
systemctl restart "$KUBELET_SERVICE"
kubelet_started=$(date +%s)
