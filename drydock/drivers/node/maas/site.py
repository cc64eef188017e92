"""The site steps that are not about networks: MAAS's health, SSH keys and package repositories."""

import re
from typing import Any

from drydock.drivers.node.maas.client import Client, Value
from drydock.drivers.node.maas.images import Images
from drydock.drivers.node.maas.models import Controller, SshKey, User, Version
from drydock.objects.documents import Region, Repository
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError
from drydock.objects.outcomes import Done, Failed, Outcome

# The first with the `blank` storage layout.
_OLDEST_VERSION = (2, 6)
_DEFAULT_ARCHIVES = ("main_archive", "ports_archive")
_COMPONENTS = ("main", "restricted", "universe", "multiverse")
_POCKETS = ("updates", "security", "backports")
_KEYS = "account/prefs/sshkeys/"
_REPOSITORIES = "package-repositories/"


def verify_services(client: Client) -> Outcome:
    version = re.match(r"(\d+)\.(\d+)[.\d]*", client.get(Version, "version/").version or "")
    user = client.get(User, "users/", op="whoami")
    if not user.is_superuser:
        return Failed(f"the API key belongs to {user.username}, who is not a MAAS administrator")
    faults = []
    if version and (int(version[1]), int(version[2])) < _OLDEST_VERSION:
        faults.append(f"MAAS {version[0]} is too old: {'.'.join(map(str, _OLDEST_VERSION))} is needed")
    if client.get(bool, "boot-resources/", op="is_importing"):
        faults.append("MAAS is still importing images")
    elif not Images(client).kernels:
        faults.append("MAAS has no operating system image")
    racks = client.get(list[Controller], "rackcontrollers/")
    said = [Say(f"Warning: on rack controller {rack}, {', '.join(rack.faults)}.") for rack in racks if rack.faults]
    healthy = len(racks) - len(said)
    if not healthy:
        faults.append("MAAS has no healthy rack controller")
    if faults:
        return Failed("; ".join(faults), effects=said)
    name = f"MAAS {version[0]}" if version else "MAAS"
    return Done(effects=[*said, Say(f"{name} has its images and {healthy} healthy rack controller(s).")])


def add_ssh_keys(client: Client, region: Region) -> Outcome:
    """None is removed: the MAAS user may have keys of its own."""
    present = {entry.key.strip() for entry in client.get(list[SshKey], _KEYS)}
    missing = [key for key in dict.fromkeys(key.strip() for key in region.authorized_keys) if key not in present]
    for key in missing:
        client.post(_KEYS, None, {"key": key})
    return Done(effects=[Say(f"Added {len(missing)} SSH key(s) to MAAS user {client.user}.")])


def set_repositories(client: Client, region: Region) -> Outcome:
    wanted: dict[str, Repository] = region.repositories.model_extra or {}
    present = {entry["name"]: entry for entry in client.get(list[dict[str, Any]], _REPOSITORIES)}
    said = []
    for name, repository in wanted.items():
        if repository.repo_type != "apt":
            said.append(Say(f"Warning: repository {name} was left out, since MAAS takes only apt repositories."))
            continue
        fields = _repository_fields(name, repository)
        form: dict[str, Value] = {
            key: value if isinstance(value, str) else ",".join(value) for key, value in fields.items()
        }
        if name not in present:
            client.post(_REPOSITORIES, None, form)
            said.append(Say(f"Added repository {name}."))
        elif not all(_is_same(value, present[name].get(key)) for key, value in fields.items()):
            client.put(f"{_REPOSITORIES}{present[name]['id']}/", form)
            said.append(Say(f"Updated repository {name}."))
    if region.repositories.remove_unlisted:
        for name in sorted(present.keys() - {*wanted, *_DEFAULT_ARCHIVES}):
            client.delete(f"{_REPOSITORIES}{present[name]['id']}/")
            said.append(Say(f"Removed repository {name}."))
    return Done(effects=said)


def _repository_fields(name: str, repository: Repository) -> dict[str, str | list[str]]:
    if not repository.url:
        raise DrydockError(f"repository {name} has no url")
    fields: dict[str, str | list[str]] = {
        "name": name,
        "url": repository.url,
        "key": repository.gpgkey or "",
        "distributions": list(repository.distributions),
        "arches": list(repository.arches),
        "disabled_pockets": _left_out(_POCKETS, repository.subrepos),
    }
    if name in _DEFAULT_ARCHIVES:
        # `main` cannot be disabled.
        return fields | {"disabled_components": _left_out(_COMPONENTS[1:], repository.components)}
    return fields | {"components": list(repository.components)}


def _left_out(known: tuple[str, ...], wanted: tuple[str, ...]) -> list[str]:
    """A design that lists none has no opinion. It does not mean to turn security updates off."""
    return [name for name in known if wanted and name not in wanted]


def _is_same(wanted: str | list[str], present: Any) -> bool:
    return wanted.strip() == (present or "").strip() if isinstance(wanted, str) else set(wanted) == set(present or ())
