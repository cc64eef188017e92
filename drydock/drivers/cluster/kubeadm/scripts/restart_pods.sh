# Ends the containers of the static pods COMPONENTS, which the kubelet then starts anew.
# Moving their manifests away would do too, but a job that died then would leave the control plane down.
tasks() { ctr --namespace=k8s.io tasks "$@"; }
is_running() { tasks list | grep -q "^$1 .* RUNNING"; }
for component in $COMPONENTS; do
    label='labels."io.kubernetes'
    pod="$label.pod.namespace\"==kube-system,$label.pod.name\"==$component-$NODE,$label.container.name\"==$component"
    containers=$(ctr --namespace=k8s.io containers list --quiet "$pod")
    [ -n "$containers" ] || { echo "containerd has no container of $component" && exit 1; }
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
done
