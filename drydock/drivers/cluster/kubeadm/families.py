"""What differs between operating systems: where packages come from, what they are called, and their services."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from drydock.objects.cluster_documents import ClusterTemplate, Packages, Version
from drydock.objects.errors import DrydockError


@dataclass(frozen=True, slots=True)
class Family:
    """The packages, services and paths of one family of operating systems."""

    name: str
    installer: str
    """The script that installs packages. With `_offer` appended, the one that says which version it would install."""
    packages: Packages
    helpers: tuple[str, ...]
    """Programs that Kubernetes calls, and that its packages do not all depend on."""
    before_version: str
    """What the installer wants between a package's name and its version."""
    key_in_repository: str
    key_file: str
    runtime_service: str = "containerd.service"
    kubelet_service: str = "kubelet.service"


_DEBIAN = Family(
    name="Debian",
    installer="apt",
    packages=Packages(
        repository="https://pkgs.k8s.io/core:/stable:/v{minor}/deb/",
        runtime="containerd",
        kubeadm="kubeadm={version}-*",
        kubelet="kubelet={version}-*",
        kubectl="kubectl={version}-*",
    ),
    helpers=("conntrack", "iptables"),
    before_version="=",
    key_in_repository="Release.key",
    key_file="/etc/apt/keyrings/drydock-kubernetes.asc",
)
_RHEL = Family(
    name="RHEL",
    installer="dnf",
    packages=Packages(
        repository="https://pkgs.k8s.io/core:/stable:/v{minor}/rpm/",
        runtime="containerd",
        kubeadm="kubeadm={version}",
        kubelet="kubelet={version}",
        kubectl="kubectl={version}",
    ),
    helpers=("conntrack-tools", "iproute-tc", "iptables"),
    before_version="-",
    key_in_repository="repodata/repomd.xml.key",
    key_file="/etc/pki/rpm-gpg/RPM-GPG-KEY-drydock-kubernetes",
)
_SYSTEMS: Mapping[str, tuple[Family, str]] = {
    "debian": (_DEBIAN, "debian"),
    "ubuntu": (_DEBIAN, "ubuntu"),
    **dict.fromkeys(("almalinux", "centos", "rhel", "rocky"), (_RHEL, "rhel")),
}
"""By the ID in /etc/os-release: the family, and the key of a template's `packages`."""
_KUBERNETES = ("kubeadm", "kubelet", "kubectl")


def family_of(system: str) -> Family:
    if system not in _SYSTEMS:
        raise DrydockError(f"it runs {system!r}, and the kubeadm engine knows only {', '.join(_SYSTEMS)}")
    return _SYSTEMS[system][0]


def install_scripts(system: str) -> list[str]:
    """Return the scripts that install packages, given `install_variables`."""
    return ["proxy", "repository_key", family_of(system).installer]


def packages_of(system: str, template: ClusterTemplate, version: Version) -> dict[str, str]:
    """Return the fields of Packages, with the template's overrides and the version filled in."""
    defaults = family_of(system).packages
    overrides = next((given for key, given in template.packages.items() if key == _SYSTEMS[system][1]), Packages())
    chosen = defaults.model_dump(exclude_none=True) | overrides.model_dump(exclude_none=True)
    minor = f"{version.major}.{version.minor}"
    return {key: text.replace("{version}", str(version)).replace("{minor}", minor) for key, text in chosen.items()}


def install_variables(
    system: str, template: ClusterTemplate, version: Version, parts: Sequence[str], more: Sequence[str] = ()
) -> dict[str, str]:
    """Return the variables with which `install_scripts` install `parts`, which are fields of Packages, and `more`."""
    family, packages = family_of(system), packages_of(system, template, version)
    wanted = {part: packages[part].replace("=", family.before_version) for part in parts if packages[part]}
    repository = packages["repository"] if wanted.keys() & _KUBERNETES else ""
    # The runtime goes on getting security updates. apt can hold only what is installed, and dnf keeps one list of all.
    held = [part for part in _KUBERNETES if packages[part] and (part in wanted or family is _RHEL)]
    return {
        "ENVIRONMENT": "/etc/environment",
        "REPOSITORY": repository,
        "REPOSITORY_KEY": packages.get("repository_key", ""),
        "KEY_URL": f"{repository.rstrip('/')}/{family.key_in_repository}",
        "KEY_FILE": family.key_file,
        "PACKAGES": " ".join([*wanted.values(), *(family.helpers if "runtime" in wanted else ()), *more]),
        "HELD": " ".join(packages[part].partition("=")[0] for part in held),
        "RUNTIME_SERVICE": family.runtime_service,
        "KUBELET_SERVICE": family.kubelet_service,
    }
