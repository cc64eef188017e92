schema: drydock/Region/v1
metadata: {schema: metadata/Document/v1, name: example}
data:
  authorized_keys: []
---
schema: drydock/NetworkLink/v1
metadata: {schema: metadata/Document/v1, name: boot}
data:
  trunking: {mode: disabled, default_network: boot}
  allowed_networks: [boot]
---
schema: drydock/NetworkLink/v1
metadata: {schema: metadata/Document/v1, name: uplink}
data:
  bonding: {mode: 802.3ad}
  mtu: 9000
  trunking: {mode: 802.1q}
  allowed_networks: [management, storage]
---
schema: drydock/Network/v1
metadata: {schema: metadata/Document/v1, name: bmc}
data:
  cidr: 10.0.0.0/16
  labels: {noconfig: enabled}
---
schema: drydock/Network/v1
metadata: {schema: metadata/Document/v1, name: boot}
data:
  cidr: 10.1.0.0/16
  ranges:
  - {type: dhcp, start: 10.1.200.1, end: 10.1.250.1}
---
schema: drydock/Network/v1
metadata: {schema: metadata/Document/v1, name: management}
data:
  cidr: 127.78.0.0/16
  vlan: '100'
  mtu: 1500
  dns: {domain: example.com, servers: 198.51.100.2}
  routes: []
---
schema: drydock/Network/v1
metadata: {schema: metadata/Document/v1, name: storage}
data: {cidr: 10.3.0.0/16, vlan: '200', mtu: 9000}
---
schema: drydock/HardwareProfile/v1
metadata: {schema: metadata/Document/v1, name: 1u-server}
data:
  boot_mode: uefi
  device_aliases:
    data-disk: {address: '0:2.1.0', bus_type: scsi}
    onboard: {address: '0000:01:00.0', bus_type: pci}
    system-disk: {address: '0:2.0.0', bus_type: scsi}
    uplink1: {address: '0000:41:00.0', bus_type: pci}
    uplink2: {address: '0000:41:00.1', bus_type: pci}
---
schema: drydock/HostProfile/v1
metadata: {schema: metadata/Document/v1, name: base}
data:
  hardware_profile: 1u-server
  primary_network: management
  oob: {}
  interfaces:
    bond0:
      device_link: uplink
      slaves: [uplink1, uplink2]
      networks: [management, storage]
    boot:
      device_link: boot
      slaves: [onboard]
      networks: [boot]
  storage:
    physical_devices:
      system-disk:
        partitions:
        - name: root
          size: 50g
          bootable: true
          filesystem: {mountpoint: /}
        - {name: lvm, size: '>100g', volume_group: system}
    volume_groups:
      system:
        logical_volumes:
        - name: log
          size: 20%
          filesystem: {mountpoint: /var/log}
  platform:
    image: debian
    kernel_params: {console: 'ttyS0,115200'}
---
schema: drydock/HostProfile/v1
metadata: {schema: metadata/Document/v1, name: control}
data:
  host_profile: base
  oob: {}
  metadata:
    tags: [control]
    owner_data: {example.com/role: control}
---
schema: drydock/HostProfile/v1
metadata: {schema: metadata/Document/v1, name: worker}
data:
  host_profile: base
  oob: {}
  storage:
    physical_devices:
      data-disk: {volume_group: data}
    volume_groups:
      data:
        logical_volumes:
        - name: data
          size: 90%
          filesystem: {mountpoint: /srv, fstype: xfs}
  metadata:
    tags: [worker]
    owner_data: {example.com/role: worker}
---
schema: drydock/BootAction/v1
metadata: {schema: metadata/Document/v1, name: first-boot}
data:
  signaling: true
  assets:
  - type: file
    path: /usr/local/sbin/first-boot
    permissions: '700'
    data: "#!/bin/sh -e\necho '{{ node.hostname }} was installed by Drydock.' > /etc/motd\ncurl --fail --retry 10 --retry-connrefused\
      \ '{{ action.report_url }}{{ action.action_id }}' \\\n  --header 'X-Bootaction-Key: {{ action.action_key }}' \\\n  --header\
      \ 'Content-Type: application/json' --data '{\"status\": \"Success\"}'\nsystemctl disable first-boot.service\n"
    data_pipeline: [template]
  - {type: unit, path: /etc/systemd/system/first-boot.service, permissions: '644', data: '[Unit]

      Wants=network-online.target

      After=network-online.target

      [Service]

      Type=oneshot

      ExecStart=/usr/local/sbin/first-boot

      [Install]

      WantedBy=multi-user.target

      '}
---
schema: drydock/Rack/v1
metadata: {schema: metadata/Document/v1, name: rack1}
data: {}
---
schema: drydock/Rack/v1
metadata: {schema: metadata/Document/v1, name: rack2}
data: {}
---
schema: drydock/BaremetalNode/v1
metadata: {schema: metadata/Document/v1, name: n1}
data:
  host_profile: worker
  oob: {type: redfish, port: '902', account: admin, credential: bmc-test-password, network: simulated-bmcs}
  metadata: {rack: rack1}
  addressing:
  - {network: bmc, address: 10.0.1.1}
  - {network: boot, address: 10.1.1.1}
  - {network: management, address: 127.78.1.1}
  - {network: storage, address: 10.3.1.1}
  - {network: simulated-bmcs, address: 127.77.0.1}
---
schema: drydock/BaremetalNode/v1
metadata: {schema: metadata/Document/v1, name: n2}
data:
  host_profile: worker
  oob: {type: redfish, port: '902', account: admin, credential: bmc-test-password, network: simulated-bmcs}
  metadata: {rack: rack2}
  addressing:
  - {network: bmc, address: 10.0.1.2}
  - {network: boot, address: 10.1.1.2}
  - {network: management, address: 127.78.1.2}
  - {network: storage, address: 10.3.1.2}
  - {network: simulated-bmcs, address: 127.77.0.2}
---
schema: drydock/BaremetalNode/v1
metadata: {schema: metadata/Document/v1, name: n3}
data:
  host_profile: worker
  oob: {type: redfish, port: '902', account: admin, credential: bmc-test-password, network: simulated-bmcs}
  metadata: {rack: rack1}
  addressing:
  - {network: bmc, address: 10.0.1.3}
  - {network: boot, address: 10.1.1.3}
  - {network: management, address: 127.78.1.3}
  - {network: storage, address: 10.3.1.3}
  - {network: simulated-bmcs, address: 127.77.0.3}
---
schema: drydock/BaremetalNode/v1
metadata: {schema: metadata/Document/v1, name: n4}
data:
  host_profile: worker
  oob: {type: redfish, port: '902', account: admin, credential: bmc-test-password, network: simulated-bmcs}
  metadata: {rack: rack2}
  addressing:
  - {network: bmc, address: 10.0.1.4}
  - {network: boot, address: 10.1.1.4}
  - {network: management, address: 127.78.1.4}
  - {network: storage, address: 10.3.1.4}
  - {network: simulated-bmcs, address: 127.77.0.4}
---
schema: drydock/BaremetalNode/v1
metadata: {schema: metadata/Document/v1, name: n5}
data:
  host_profile: worker
  oob: {type: redfish, port: '902', account: admin, credential: bmc-test-password, network: simulated-bmcs}
  metadata: {rack: rack1}
  addressing:
  - {network: bmc, address: 10.0.1.5}
  - {network: boot, address: 10.1.1.5}
  - {network: management, address: 127.78.1.5}
  - {network: storage, address: 10.3.1.5}
  - {network: simulated-bmcs, address: 127.77.0.5}
---
schema: drydock/ClusterTemplate/v1
metadata: {schema: metadata/Document/v1, name: t}
data:
  engine: kubeadm
  version: 1.32.3
  addons:
  - {name: cni, manifest: 'kind: DaemonSet'}
---
schema: drydock/Cluster/v1
metadata: {schema: metadata/Document/v1, name: c}
data:
  template: t
  network: management
  endpoint: api.example.test
  node_groups:
  - name: control
    roles: [control-plane]
    count: 1
  - name: workers
    roles: [worker]
    count: 1
    labels: {tier: a}
    taints: ['db=1:NoSchedule']
---
schema: drydock/Network/v1
metadata: {schema: metadata/Document/v1, name: simulated-bmcs}
data:
  cidr: 127.77.0.0/16
  labels: {noconfig: enabled}
