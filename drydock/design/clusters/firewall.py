"""A group's `open_ports`, as an nftables policy and the boot action that puts it in force."""

from collections.abc import Sequence
from ipaddress import ip_network

from drydock.objects.boot_actions import Asset, BootAction
from drydock.objects.cluster_documents import API_PORT, CONTROL_PLANE, ClusterTemplate, NodeGroup, Ports

_RULES_FILE = "/etc/drydock/firewall.nft"
_REPORTER = "/var/lib/drydock/report-firewall"
_SSH = Ports("tcp", 22, 22)
_DHCP_CLIENTS = (Ports("udp", 68, 68), Ports("udp", 546, 546))

_ENFORCING_UNIT = f"""\
[Unit]
Description=The input policy of this node's cluster group
DefaultDependencies=no
Wants=network-pre.target
After=local-fs.target nftables.service
Before=network-pre.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/sbin/nft -f {_RULES_FILE}

[Install]
WantedBy=multi-user.target
"""
_REPORTING_UNIT = f"""\
[Unit]
Description=Tell Drydock whether the input policy is in force
ConditionPathExists={_REPORTER}
Wants=network-online.target drydock-firewall.service
After=network-online.target drydock-firewall.service

[Service]
Type=oneshot
# SELinux does not let systemd execute a file in /var/lib.
ExecStart=/bin/sh -e {_REPORTER}

[Install]
WantedBy=multi-user.target
"""
_REPORT = """\
#!/bin/sh -e
if systemctl is-active --quiet drydock-firewall.service; then status=Success; else status=Failure; fi
curl --silent --show-error --fail --retry 100 --retry-delay 5 --retry-connrefused --noproxy '*' \\
  --header 'X-Bootaction-Key: {{ action.action_key }}' --header 'Content-Type: application/json' \\
  --data "{\\"status\\": \\"$status\\"}" '{{ action.report_url }}{{ action.action_id }}'
rm "$0"
"""


def firewall_rules(template: ClusterTemplate, subnet: str, group: NodeGroup) -> str | None:
    """Return the group's ruleset. It trusts the whole subnet, so that it stays right as the cluster grows."""
    if group.open_ports is None:
        return None
    trusted, ports = [subnet], [_SSH, *_DHCP_CLIENTS, *map(Ports.parse, group.open_ports)]
    if template.engine == "kubeadm":
        trusted.append(template.pod_cidr)
        ports += [Ports("tcp", API_PORT, API_PORT)] if CONTROL_PLANE in group.roles else []
    return _ruleset([*map(_from_subnet, trusted), *map(_to_ports, sorted(set(ports)))])


def firewall_action(rules: str) -> BootAction:
    """Return a boot action that applies `rules`. The node counts as deployed only once it has reported."""
    units = {"drydock-firewall": _ENFORCING_UNIT, "drydock-firewall-report": _REPORTING_UNIT}
    return BootAction(
        assets=(
            Asset(type="pkg_list", data={"nftables": None}),
            Asset(type="file", path=_RULES_FILE, permissions="644", data=rules),
            Asset(type="file", path=_REPORTER, permissions="700", data=_REPORT, data_pipeline=("template",)),
            *(
                Asset(type="unit", path=f"/etc/systemd/system/{name}.service", permissions="644", data=text)
                for name, text in units.items()
            ),
        )
    )


def _from_subnet(text: str) -> str:
    subnet = ip_network(text, strict=False)
    return f"{'ip' if subnet.version == 4 else 'ip6'} saddr {subnet} accept"


def _to_ports(ports: Ports) -> str:
    span = str(ports.first) if ports.first == ports.last else f"{ports.first}-{ports.last}"
    return f"{ports.protocol} dport {span} accept"


def _ruleset(accepted: Sequence[str]) -> str:
    rules = [
        "type filter hook input priority filter; policy drop;",
        "ct state established,related accept",
        'iifname "lo" accept',
        'meta l4proto { 1, 58 } accept comment "ICMP and ICMPv6"',
        *accepted,
    ]
    # Declaring the table first lets it be deleted whether or not it exists. Other tables are left alone.
    head = "table inet drydock\ndelete table inet drydock\ntable inet drydock {\n  chain input {\n"
    return head + "".join(f"    {rule}\n" for rule in rules) + "  }\n}\n"
