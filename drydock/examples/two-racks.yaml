# A small site: two racks of six servers. Try it on simulated hardware with `drydock rehearse two-racks.yaml`.
# Every address is from a range reserved for documentation.
#
# Read from the top: the site, its wiring, its networks, what a server is, and last the servers themselves.
---
apiVersion: drydock/v1
kind: Region
metadata: {name: example}
spec:
  authorized_keys: []  # Public SSH keys that may log in to every node.
---
apiVersion: drydock/v1
kind: Rack
metadata: {name: rack1}
spec:
  labels: {power-feed: a}
---
apiVersion: drydock/v1
kind: Rack
metadata: {name: rack2}
spec:
  labels: {power-feed: b}

# A NetworkLink is how a switch port is set up. Each server has one port to boot from, and two in a bond.
---
apiVersion: drydock/v1
kind: NetworkLink
metadata: {name: boot}
spec:
  trunking: {mode: disabled, default_network: boot}
  allowed_networks: [boot]
---
apiVersion: drydock/v1
kind: NetworkLink
metadata: {name: uplink}
spec:
  bonding: {mode: 802.3ad}
  mtu: 9000
  trunking: {mode: 802.1q}
  allowed_networks: [management, storage]

# A Network is a subnet.
---
apiVersion: drydock/v1
kind: Network
metadata: {name: bmc}
spec:
  cidr: 192.0.2.0/25
  labels: {noconfig: enabled}  # Drydock reaches this network but does not set it up.
  ranges:
    - {type: static, start: 192.0.2.10, end: 192.0.2.120}  # `drydock import` gives new nodes addresses from these.
---
apiVersion: drydock/v1
kind: Network
metadata: {name: boot}
spec:
  cidr: 192.0.2.128/25
  ranges:
    - {type: dhcp, start: 192.0.2.200, end: 192.0.2.250}  # For machines that run the installer.
---
apiVersion: drydock/v1
kind: Network
metadata: {name: management}
spec:
  cidr: 198.51.100.0/24
  vlan: '100'
  mtu: 1500
  ranges:
    - {type: static, start: 198.51.100.10, end: 198.51.100.250}
  routes:
    - {subnet: 0.0.0.0/0, gateway: 198.51.100.1, metric: 100}
  dns: {domain: example.com, servers: 198.51.100.2}
---
apiVersion: drydock/v1
kind: Network
metadata: {name: storage}
spec:
  cidr: 203.0.113.0/24
  vlan: '200'
  mtu: 9000
  ranges:
    - {type: static, start: 203.0.113.10, end: 203.0.113.250}

# A HardwareProfile is a model of server. It names NICs by bus address, since the kernel's names can change.
---
apiVersion: drydock/v1
kind: HardwareProfile
metadata: {name: 1u-server}
spec:
  boot_mode: uefi
  device_aliases:
    onboard: {bus_type: pci, address: '0000:01:00.0'}
    uplink1: {bus_type: pci, address: '0000:41:00.0'}
    uplink2: {bus_type: pci, address: '0000:41:00.1'}

# A HostProfile is what to make of a server. Profiles inherit from each other, and nodes from profiles.
---
apiVersion: drydock/v1
kind: HostProfile
metadata: {name: base}
spec:
  hardware_profile: 1u-server
  primary_network: management
  oob:
    type: redfish
    network: bmc
    account: admin
    credential_env: DRYDOCK_SECRET_BMC  # The service reads the password from this variable.
  interfaces:
    boot: {device_link: boot, slaves: [onboard], networks: [boot]}
    bond0: {device_link: uplink, slaves: [uplink1, uplink2], networks: [management, storage]}
  storage:
    physical_devices:
      system-disk:
        match: {kind: ssd, pick: smallest}  # A second entry with the same match would get the next smallest.
        partitions:
          - {name: root, size: 50g, bootable: true, filesystem: {mountpoint: /}}
          - {name: lvm, size: '>100g', volume_group: system}  # At least 100 GB, and whatever is left.
    volume_groups:
      system:
        logical_volumes:
          - {name: log, size: 20%, filesystem: {mountpoint: /var/log}}
  platform:
    image: debian
    kernel_params: {console: 'ttyS0,115200'}
---
apiVersion: drydock/v1
kind: HostProfile
metadata: {name: control}
spec:
  host_profile: base
  metadata:
    tags: [control]
    owner_data: {example.com/role: control}  # The node's Kubernetes labels.
---
apiVersion: drydock/v1
kind: HostProfile
metadata: {name: worker}
spec:
  host_profile: base
  storage:  # Added to what `base` has.
    physical_devices:
      data-disk: {match: {kind: hdd, pick: largest}, volume_group: data}
    volume_groups:
      data:
        logical_volumes:
          - {name: data, size: 90%, filesystem: {mountpoint: /srv, fstype: xfs}}
  metadata:
    tags: [worker]
    owner_data: {example.com/role: worker}

# A BootAction puts files and systemd units on nodes. This one signals: a deploy waits for its report.
---
apiVersion: drydock/v1
kind: BootAction
metadata: {name: first-boot}
spec:
  signaling: true
  assets:
    - type: file
      path: /usr/local/sbin/first-boot
      permissions: '700'
      data_pipeline: [template]
      data: |
        #!/bin/sh -e
        echo '{{ node.hostname }} was installed by Drydock.' > /etc/motd
        curl --fail --retry 10 --retry-connrefused '{{ action.report_url }}{{ action.action_id }}' \
          --header 'X-Bootaction-Key: {{ action.action_key }}' \
          --header 'Content-Type: application/json' --data '{"status": "Success"}'
        systemctl disable first-boot.service
    - type: unit
      path: /etc/systemd/system/first-boot.service
      permissions: '644'
      data: |
        [Unit]
        Wants=network-online.target
        After=network-online.target
        [Service]
        Type=oneshot
        ExecStart=/usr/local/sbin/first-boot
        [Install]
        WantedBy=multi-user.target

# A BaremetalNode is one server: its profile, its place and its addresses.
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r1n1}
spec:
  host_profile: control
  metadata: {rack: rack1}
  addressing:
    - {network: bmc, address: 192.0.2.11}
    - {network: boot, address: 192.0.2.141}
    - {network: management, address: 198.51.100.11}
    - {network: storage, address: 203.0.113.11}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r1n2}
spec:
  host_profile: control
  metadata: {rack: rack1}
  addressing:
    - {network: bmc, address: 192.0.2.12}
    - {network: boot, address: 192.0.2.142}
    - {network: management, address: 198.51.100.12}
    - {network: storage, address: 203.0.113.12}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r1n3}
spec:
  host_profile: worker
  metadata: {rack: rack1}
  addressing:
    - {network: bmc, address: 192.0.2.13}
    - {network: boot, address: 192.0.2.143}
    - {network: management, address: 198.51.100.13}
    - {network: storage, address: 203.0.113.13}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r1n4}
spec:
  host_profile: worker
  metadata: {rack: rack1}
  addressing:
    - {network: bmc, address: 192.0.2.14}
    - {network: boot, address: 192.0.2.144}
    - {network: management, address: 198.51.100.14}
    - {network: storage, address: 203.0.113.14}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r1n5}
spec:
  host_profile: worker
  metadata: {rack: rack1}
  addressing:
    - {network: bmc, address: 192.0.2.15}
    - {network: boot, address: 192.0.2.145}
    - {network: management, address: 198.51.100.15}
    - {network: storage, address: 203.0.113.15}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r1n6}
spec:
  host_profile: worker
  metadata: {rack: rack1}
  addressing:
    - {network: bmc, address: 192.0.2.16}
    - {network: boot, address: 192.0.2.146}
    - {network: management, address: 198.51.100.16}
    - {network: storage, address: 203.0.113.16}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r2n1}
spec:
  host_profile: control
  metadata: {rack: rack2}
  addressing:
    - {network: bmc, address: 192.0.2.21}
    - {network: boot, address: 192.0.2.151}
    - {network: management, address: 198.51.100.21}
    - {network: storage, address: 203.0.113.21}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r2n2}
spec:
  host_profile: worker
  metadata: {rack: rack2}
  addressing:
    - {network: bmc, address: 192.0.2.22}
    - {network: boot, address: 192.0.2.152}
    - {network: management, address: 198.51.100.22}
    - {network: storage, address: 203.0.113.22}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r2n3}
spec:
  host_profile: worker
  metadata: {rack: rack2}
  addressing:
    - {network: bmc, address: 192.0.2.23}
    - {network: boot, address: 192.0.2.153}
    - {network: management, address: 198.51.100.23}
    - {network: storage, address: 203.0.113.23}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r2n4}
spec:
  host_profile: worker
  metadata: {rack: rack2}
  addressing:
    - {network: bmc, address: 192.0.2.24}
    - {network: boot, address: 192.0.2.154}
    - {network: management, address: 198.51.100.24}
    - {network: storage, address: 203.0.113.24}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r2n5}
spec:
  host_profile: worker
  metadata: {rack: rack2}
  addressing:
    - {network: bmc, address: 192.0.2.25}
    - {network: boot, address: 192.0.2.155}
    - {network: management, address: 198.51.100.25}
    - {network: storage, address: 203.0.113.25}
---
apiVersion: drydock/v1
kind: BaremetalNode
metadata: {name: r2n6}
spec:
  host_profile: worker
  metadata: {rack: rack2}
  addressing:
    - {network: bmc, address: 192.0.2.26}
    - {network: boot, address: 192.0.2.156}
    - {network: management, address: 198.51.100.26}
    - {network: storage, address: 203.0.113.26}
