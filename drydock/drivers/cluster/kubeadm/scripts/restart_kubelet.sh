systemctl daemon-reload
systemctl restart "$KUBELET_SERVICE"
