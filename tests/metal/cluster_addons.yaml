# The least that serves as a network plugin for two nodes: a bridge on each, and a route to the other's.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
        - name: network
          image: images.lab.test/busybox:1
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          volumeMounts: [{name: cni, mountPath: /cni}]
          env: [{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          command:
            - sh
            - -ec
            - |
              own=${ADDRESS##*.}
              for node in 11 12; do
                [ $node = $own ] || ip route replace 10.244.$node.0/24 via 192.0.2.$node
              done
              cat >/cni/new <<END
              {"cniVersion": "1.0.0", "name": "lab", "plugins": [{
                "type": "bridge", "isDefaultGateway": true,
                "ipam": {"type": "host-local", "subnet": "10.244.$own.0/24", "dataDir": "/run/cni-addresses"}}]}
              END
              mv /cni/new /cni/10-lab.conflist
              exec sleep 2147483647
---
# kubeadm's own Corefile is too new for conda-forge's CoreDNS, and forwards to servers that the lab lacks.
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
        errors
        health
        ready
        kubernetes cluster.local
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec: {replicas: 1}
