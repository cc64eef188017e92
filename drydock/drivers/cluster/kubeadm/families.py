"""What differs between operating systems: where packages come from, what they are called, and their services."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from drydock.objects.cluster_documents import ClusterTemplate, Packages, Version
from drydock.objects.errors import DrydockError


@dataclass(frozen=True, slots=True)
class Distribution:
    """The package and service names of one family of operating systems."""

    installer: str
    """The script that installs packages."""
    packages: Packages
    helpers: tuple[str, ...]
    """Programs that Kubernetes calls, and that its packages do not all depend on."""
    runtime_service: str
    kubelet_service: str


_WITH_APT = Distribution(
    installer="apt",
    packages=Packages(
        repository="https://pkgs.k8s.io/core:/stable:/v{minor}/deb/",
        runtime="containerd",
        kubeadm="kubeadm={version}-*",
        kubelet="kubelet={version}-*",
        kubectl="kubectl={version}-*",
    ),
    helpers=("conntrack", "iptables"),
    runtime_service="containerd.service",
    kubelet_service="kubelet.service",
)
_FAMILIES: Mapping[str, Distribution] = {"debian": _WITH_APT, "ubuntu": _WITH_APT}
"""By the ID in /etc/os-release."""


def family_named(name: str) -> Distribution:
    if name not in _FAMILIES:
        raise DrydockError(f"it runs {name!r}, and the kubeadm engine knows only {' and '.join(_FAMILIES)}")
    return _FAMILIES[name]


def install_variables(name: str, template: ClusterTemplate, version: Version, parts: Sequence[str]) -> dict[str, str]:
    """Return the variables with which the family's installer installs `parts`, which are fields of Packages."""
    family = family_named(name)
    overrides = next((given for key, given in template.packages.items() if key == name), Packages())
    chosen = family.packages.model_dump(exclude_none=True) | overrides.model_dump(exclude_none=True)
    minor = f"{version.major}.{version.minor}"
    filled = {key: text.replace("{version}", str(version)).replace("{minor}", minor) for key, text in chosen.items()}
    wanted = {part: filled[part] for part in parts if filled[part]}
    return {
        "REPOSITORY": filled["repository"] if wanted.keys() - {"runtime"} else "",
        "REPOSITORY_KEY": chosen.get("repository_key", ""),
        "PACKAGES": " ".join([*wanted.values(), *(family.helpers if "runtime" in wanted else ())]),
        # The runtime goes on getting security updates.
        "HELD": " ".join(package.partition("=")[0] for part, package in wanted.items() if part != "runtime"),
        "RUNTIME_SERVICE": family.runtime_service,
        "KUBELET_SERVICE": family.kubelet_service,
    }
