"""The site steps that are not about networks: MAAS's health, SSH keys, repositories, time servers and proxy."""

from collections.abc import Iterator
from typing import Any

from drydock.drivers.node.maas.client import Client, Form, RefusedError
from drydock.drivers.node.maas.images import Images
from drydock.drivers.node.maas.models import Controller, SshKey, User, Version
from drydock.objects.documents import Region, Repository
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.outcomes import Done, Failed, Outcome

# The first with the `blank` storage layout.
_OLDEST_VERSION = (2, 6)
_DEFAULT_ARCHIVES = ("main_archive", "ports_archive")
_COMPONENTS = ("main", "restricted", "universe", "multiverse")
_POCKETS = ("updates", "security", "backports")
# MAAS refuses these when they are empty, and keeps what it has when they are left out.
_NEVER_EMPTY = ("distributions", "components", "arches")
_SETTINGS = "maas/"
_KEYS = "account/prefs/sshkeys/"
_REPOSITORIES = "package-repositories/"

_Fields = dict[str, str | list[str]]


def verify_services(client: Client) -> Outcome:
    version = client.get(Version, "version/")
    user = client.get(User, "users/", op="whoami")
    if not user.is_superuser:
        return Failed(f"the API key belongs to {user.username}, who is not a MAAS administrator")
    faults = []
    if version.is_before(*_OLDEST_VERSION):
        faults.append(f"MAAS {version.number} is too old: {'.'.join(map(str, _OLDEST_VERSION))} is needed")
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
    name = f"MAAS {version.number}" if version.number else "MAAS"
    return Done(effects=[*said, Say(f"{name} has its images and {healthy} healthy rack controller(s).")])


def add_ssh_keys(client: Client, region: Region) -> Outcome:
    """None is removed: the MAAS user may have keys of its own. One that is refused does not keep the others out."""
    present = {entry.key.strip() for entry in client.get(list[SshKey], _KEYS)}
    added, faults = 0, []
    for position, entry in enumerate(region.authorized_keys):
        # An entry may be a whole authorized_keys file, and MAAS takes one key at a time.
        for key in map(str.strip, entry.splitlines()):
            if key and not key.startswith("#") and key not in present:
                present.add(key)
                try:
                    client.post(_KEYS, None, {"key": key})
                    added += 1
                except RefusedError as error:
                    faults.append(f"authorized_keys[{position}]: {error}")
    said = [Say(f"Added {added} SSH key(s) to MAAS user {client.user}.")]
    return Failed("; ".join(faults), effects=said) if faults else Done(effects=said)


def configure_provisioner(client: Client, region: Region) -> Outcome:
    """A refusal of the one part does not keep the other from being set."""
    parts = set_repositories(client, region), set_time_and_proxy(client, region)
    said = [effect for part in parts for effect in part.effects]
    faults = [part.cause for part in parts if isinstance(part, Failed)]
    return Failed("; ".join(faults), effects=said) if faults else Done(effects=said)


def set_time_and_proxy(client: Client, region: Region) -> Outcome:
    """These hold for all of MAAS, so what the Region does not give stays as it is."""
    wanted: dict[str, str | bool] = {}
    said = []
    if region.ntp_servers:
        # Otherwise machines ask the rack controllers, and only those ask these servers.
        wanted |= {"ntp_servers": " ".join(region.ntp_servers), "ntp_external_only": True}
    if region.proxy:
        # As a peer, the proxy would be reached only through MAAS's own.
        wanted |= {"http_proxy": region.proxy.url, "use_peer_proxy": False, "enable_http_proxy": True}
        if region.proxy.no_proxy:
            said.append(Say("Warning: the Region's no_proxy was left out, since MAAS has no such setting."))
    for name, value in wanted.items():
        if client.get(object, _SETTINGS, op="get_config", name=name) != value:
            try:
                client.post(_SETTINGS, "set_config", {"name": name, "value": value})
            except RefusedError as error:
                # MAAS may quote the value, and the proxy's may hold a password.
                cause = f"HTTP {error.status}" if name == "http_proxy" else error
                return Failed(f"MAAS refused the setting {name}: {cause}", effects=said)
            said.append(Say(f"Set MAAS's {name}."))
    return Done(effects=said)


def set_repositories(client: Client, region: Region) -> Outcome:
    """A repository that is refused does not keep the others from being set."""
    wanted: dict[str, Repository] = region.repositories.model_extra or {}
    present = {entry["name"]: entry for entry in client.get(list[dict[str, Any]], _REPOSITORIES)}
    said: list[Say] = []
    faults = []
    for name, repository in wanted.items():
        try:
            said.extend(map(Say, _set_repository(client, name, repository, present.get(name))))
        except TransientError:
            raise
        except DrydockError as error:
            faults.append(f"repository {name}: {error}")
    if faults:
        # Nothing is removed, since what was refused may have been meant to replace it.
        return Failed("; ".join(faults), effects=said)
    if region.repositories.remove_unlisted:
        for name in sorted(present.keys() - {*wanted, *_DEFAULT_ARCHIVES}):
            client.delete(f"{_REPOSITORIES}{present[name]['id']}/")
            said.append(Say(f"Removed repository {name}."))
    return Done(effects=said)


def _set_repository(client: Client, name: str, repository: Repository, present: dict[str, Any] | None) -> Iterator[str]:
    """Yield what the operator should be told."""
    if repository.repo_type != "apt":
        yield f"Warning: repository {name} was left out, since MAAS takes only apt repositories."
        return
    wanted = _repository_fields(name, repository)
    fields = {key: value for key, value in wanted.items() if value or key not in _NEVER_EMPTY}
    form: Form = {key: value if isinstance(value, str) else ",".join(value) for key, value in fields.items()}
    if present is None:
        client.post(_REPOSITORIES, None, form)
        yield f"Added repository {name}."
        return
    path = f"{_REPOSITORIES}{present['id']}/"
    # With no `arches`, MAAS chooses some by itself.
    dropped = sorted(key for key in wanted.keys() - fields.keys() - {"arches"} if present.get(key))
    # This comes before any deletion, so that a form which MAAS refuses does not cost it the repository.
    if not all(_is_same(value, present.get(key)) for key, value in fields.items()):
        client.put(path, form)
        yield f"Updated repository {name}."
    if dropped and name in _DEFAULT_ARCHIVES:
        yield f"Warning: {name} keeps its {' and '.join(dropped)}, since MAAS's API cannot empty that list."
    elif dropped:
        client.delete(path)
        client.post(_REPOSITORIES, None, form)
        yield f"Made repository {name} anew, with no {' or '.join(dropped)}."


def _repository_fields(name: str, repository: Repository) -> _Fields:
    if not repository.url:
        raise DrydockError("it has no url")
    fields: _Fields = {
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
