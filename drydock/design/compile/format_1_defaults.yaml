# The defaults of the design documents when snapshots were in format 1, which did not store them. Never edit this.
Region: {authorized_keys: [], tag_definitions: [], repositories: {}}
TagDefinition: {tag: null, definition_type: null, definition: null}
Repositories: {remove_unlisted: false}
Repository: {repo_type: apt, url: null, gpgkey: null, distributions: [], components: [], subrepos: [], arches: [
    amd64], options: {}}
Rack: {tor_switches: {}, location: {}, local_networks: [], labels: {}}
TorSwitch: {mgmt_ip: null, sdn_api_url: null, sdn_api_uri: null}
NetworkLink: {bonding: {}, mtu: 1500, linkspeed: auto, trunking: {}, labels: {}}
Bonding: {mode: disabled, hash: layer3+4, peer_rate: fast, mon_rate: 100, up_delay: 200, down_delay: 200}
Trunking: {mode: disabled, default_network: null}
Network: {vlan: null, mtu: null, ranges: [], dns: {}, routes: [], routedomain: null, dhcp_relay: null, labels: {}}
Dns: {domain: local, servers: ''}
Route: {subnet: null, gateway: null, metric: null, routedomain: null}
DhcpRelay: {self_ip: null, upstream_target: null}
HardwareProfile: {vendor: null, generation: null, hw_version: null, bios_version: null, boot_mode: null, bootstrap_protocol: null,
  pxe_interface: null, device_aliases: {}, cpu_sets: {}, hugepages: {}}
DeviceAlias: {dev_type: null}
HostProfile: {host_profile: null, hardware_profile: null, primary_network: null, oob: {}, interfaces: {}, storage: {},
  platform: {}, metadata: {}}
Interface: {device_link: null, slaves: [], networks: [], sriov: null}
Sriov: {vf_count: 0, trustedmode: false}
Storage: {physical_devices: {}, raid_arrays: {}, volume_groups: {}}
PhysicalDevice: {labels: {}, match: null, keep: false, volume_group: null, raid_array: null, partitions: []}
DiskMatch: {serial: null, wwn: null, min_size: null, max_size: null, kind: null}
Partition: {size: null, bootable: false, part_uuid: null, labels: {}, volume_group: null, raid_array: null, filesystem: null}
Filesystem: {mountpoint: null, fstype: ext4, mount_options: defaults, fs_uuid: null, fs_label: null}
RaidArray: {level: 1, volume_group: null, filesystem: null}
VolumeGroup: {vg_uuid: null, logical_volumes: []}
LogicalVolume: {size: null, lv_uuid: null, filesystem: null}
Platform: {image: null, kernel: null, kernel_params: {}}
HostMetadata: {tags: [], owner_data: {}, rack: null, boot_mac: null, protected: false}
BaremetalNode: {host_profile: null, hardware_profile: null, primary_network: null, oob: {}, interfaces: {}, storage: {},
  platform: {}, metadata: {}, cabling: {}}
BootAction: {signaling: true, node_filter: null}
Filter: {node_names: [], node_tags: [], node_labels: {}, rack_names: [], rack_labels: {}}
Asset: {path: null, permissions: '600', data: null, location: null, location_pipeline: [], data_pipeline: []}
ClusterTemplate: {version: null, pod_cidr: 10.244.0.0/16, service_cidr: 10.96.0.0/12, image_repository: registry.k8s.io,
  packages: {}, extra_args: {}, ignore_preflight_errors: [], addons: []}
Packages: {repository: null, repository_key: null, runtime: null, kubeadm: null, kubelet: null, kubectl: null}
Addon: {manifest: null, location: null}
Cluster: {endpoint: null}
NodeGroup: {roles: [], node_filter: null, count: null, spread: preferred, labels: {}, taints: [], data_disks: null,
  open_ports: null}
DataDisks: {min_size: null, mount_prefix: /volumes/disk, fstype: xfs}
Group: {depends_on: [], selectors: [], success_criteria: {}}
Selector: {node_names: [], node_tags: [], node_labels: [], rack_names: []}
SuccessCriteria: {percent_successful_nodes: null, minimum_successful_nodes: null, maximum_failed_nodes: null}
