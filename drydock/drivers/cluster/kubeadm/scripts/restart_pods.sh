# Ends the containers of the static pods COMPONENTS, which the kubelet then starts anew.
# Moving their manifests away would do too, but a job that died then would leave the control plane down.
tasks() { ctr --namespace=k8s.io tasks "$@"; }
is_running() { tasks list | grep -q "^$1 .* RUNNING"; }
# It goes on regardless after five minutes: etcd may have no quorum until other control planes are renewed.
await_api_server() {
    ends=$(($(date +%s) + 300))
    until api_answers >/dev/null 2>&1 || [ "$(date +%s)" -ge $ends ]; do sleep 5; done
}
for component in $COMPONENTS; do
    label='labels."io.kubernetes'
    pod="$label.pod.namespace\"==kube-system,$label.pod.name\"==$component-$NODE,$label.container.name\"==$component"
    # There is none for a moment while the kubelet follows a changed manifest.
    waited=0
    until containers=$(ctr --namespace=k8s.io containers list --quiet "$pod") && [ -n "$containers" ]; do
        [ $((waited += 1)) -le 120 ] || { echo "containerd has no container of $component" && exit 1; }
        sleep 1
    done
    for container in $containers; do
        waited=0
        while is_running "$container"; do
            case $waited in
                0) tasks kill "$container" || true ;;
                30) tasks kill --signal=SIGKILL "$container" || true ;;
            esac
            sleep 1
            waited=$((waited + 1))
        done
    done
    # The others end if they start without it, and the kubelet then holds them back for minutes.
    [ "$component" != kube-apiserver ] || await_api_server
done
