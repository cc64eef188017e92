"""Cluster documents for the small site of `site_documents`, and the changes that break their rules."""

from drydock.objects.findings import Level

E, W = Level.ERROR, Level.WARNING
TEMPLATE, CLUSTER = "ClusterTemplate/k8s", "Cluster/prod"
CONTROL, WORKERS = f"{CLUSTER} node_groups 0", f"{CLUSTER} node_groups 1"
VIRTUAL_IP, FREE = f"{CLUSTER} virtual_ip", "198.51.100.200"
NAMED = {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_names": ["n2", "n9"]}]}

WITH_A_CLUSTER = {
    TEMPLATE: {"engine": "kubeadm", "version": "1.33.4", "addons": [{"name": "cni", "manifest": "kind: List"}]},
    CLUSTER: {
        "template": "k8s",
        "network": "oam",
        "node_groups": [
            {"name": "control", "roles": ["control-plane"], "count": 1},
            {"name": "workers", "roles": ["worker"], "taints": ["a=b:NoSchedule"], "open_ports": [443, "53/udp"]},
        ],
    },
}

_BROKEN = {
    "DD6001 Cluster Groups": [
        (E, {f"{CLUSTER} template": "k8"}, "there is no ClusterTemplate 'k8'; did you mean 'k8s'?"),
        (E, {f"{CLUSTER} network": "aom"}, "there is no Network 'aom'"),
        (E, {"Cluster/Prod_2": WITH_A_CLUSTER[CLUSTER]}, "its name must be at most 63 lower-case"),
        (E, {f"{WORKERS} name": "control"}, "there is already a group control"),
        (E, {f"{WORKERS} count": 2}, "needs 2 node(s) and can have 1: 2 match, but n1 is in group control"),
        (E, {f"{CONTROL} spread": "required"}, "in 0 rack(s), but n1 is in no rack"),
        (E, {"BaremetalNode/n2 addressing 2 address": "dhcp"}, "n2 has no static address on oam"),
        (E, {f"{WORKERS} labels": {"a b": "c"}}, "label 'a b'"),
        (E, {f"{WORKERS} taints 1": "a b:NoExecute"}, "taint 'a b'"),
        (E, {f"{WORKERS} taints 1": "a=c:NoSchedule"}, "the same key and effect"),
        (E, {f"{WORKERS} node_filter": NAMED}, "there is no BaremetalNode 'n9'"),
    ],
    "DD6002 Kubernetes Clusters": [
        (E, {f"{TEMPLATE} version": None}, "needs a version"),
        (E, {f"{TEMPLATE} version": "1.30.9"}, "the oldest is 1.31.0"),
        (E, {f"{TEMPLATE} packages debian kubelet": "kubelet=1.34.1-1.1"}, "takes kubelet 1.30 to 1.33, not 1.34"),
        (E, {f"{TEMPLATE} packages ubuntu kubeadm": "kubeadm=1.32.*"}, "takes kubeadm 1.33 to 1.34, not 1.32"),
        (E, {f"{TEMPLATE} pod_cidr": "10.100.0.0/16"}, "10.96.0.0/12 overlaps the pod_cidr"),
        (E, {f"{TEMPLATE} pod_cidr": "10.244.0.1/16"}, "write 10.244.0.0/16"),
        (E, {f"{TEMPLATE} pod_cidr": "fd00::/56"}, "both be IPv4"),
        (E, {f"{TEMPLATE} service_cidr": "198.51.0.0/16"}, "overlaps Network oam"),
        (W, {"Network/far": {"cidr": "10.244.7.0/24"}}, "overlaps Network far"),
        (E, {f"{TEMPLATE} addons 1": {"name": "empty"}}, "either a manifest or a location"),
        (E, {f"{TEMPLATE} addons 1": {"name": "cni", "location": "file:///a"}}, "already an addon cni"),
        (E, {f"{TEMPLATE} addons 1": {"name": "far", "location": "ftp://a"}}, "a location starts with"),
        (W, {f"{TEMPLATE} addons": []}, "no network plugin"),
        (E, {f"{WORKERS} roles": ["master"]}, "the roles are control-plane, worker or both"),
        (E, {f"{WORKERS} roles": ["control-plane"]}, "it has 2 control planes"),
        (E, {f"{CONTROL} count": 0}, "it has 0 control planes"),
        (W, {f"{TEMPLATE} engine": "generic"}, "version: the generic engine does not use it"),
    ],
    "DD6003 Virtual IP": [
        (E, {VIRTUAL_IP: "203.0.113.200"}, "203.0.113.200 is not in network oam"),
        (E, {VIRTUAL_IP: "2001:db8::1"}, "is not in network oam"),
        (E, {VIRTUAL_IP: "198.51.100.255"}, "the broadcast address"),
        (E, {VIRTUAL_IP: "198.51.100.1"}, "is a gateway of network oam"),
        (E, {VIRTUAL_IP: FREE, "BaremetalNode/n2 addressing 2 address": FREE}, "is also given to n2"),
        (E, {VIRTUAL_IP: FREE, "Network/oam ranges": [{"type": "dhcp", "start": FREE, "end": FREE}]}, "the DHCP range"),
        (E, {VIRTUAL_IP: FREE, "Cluster/next": WITH_A_CLUSTER[CLUSTER] | {"virtual_ip": FREE}}, "virtual_ip of prod"),
        (E, {VIRTUAL_IP: FREE, f"{CLUSTER} endpoint": "api.example.test:443"}, "a name for that address, on port 6443"),
        (E, {VIRTUAL_IP: FREE, f"{CLUSTER} endpoint": "198.51.100.201"}, "a name for that address"),
        (E, {VIRTUAL_IP: FREE, TEMPLATE: {"engine": "generic"}}, "the generic engine cannot hold one"),
    ],
}
BROKEN_CLUSTERS = {
    rule: [(level, WITH_A_CLUSTER | changes, said) for level, changes, said in cases] for rule, cases in _BROKEN.items()
}
