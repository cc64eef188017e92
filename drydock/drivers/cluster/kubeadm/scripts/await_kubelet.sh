# Waits until the kubelet has renewed its lease since its restart. Its Node would stay Ready for a while if it could not.
no_proxies
until
    renewed=$(kubectl --kubeconfig=/etc/kubernetes/kubelet.conf --request-timeout=20s \
        get lease "$NODE" --namespace=kube-node-lease --output='jsonpath={.spec.renewTime}') &&
        [ -n "$renewed" ] && [ "$(date --date="$renewed" +%s)" -gt "$kubelet_started" ]
do
    [ "$(date +%s)" -lt $((kubelet_started + 600)) ] || { echo "the kubelet does not reach the API" && exit 1; }
    sleep 3
done
