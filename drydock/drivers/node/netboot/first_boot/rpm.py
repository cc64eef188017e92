"""The Region's rpm repositories, as dnf's own files. cloud-init's `yum_repos` fails on a URL with a percent sign."""

import re
import shlex
from urllib.parse import urlsplit

from drydock.agent.orders import SystemSettings
from drydock.drivers.node.netboot.system_settings import checked_repository
from drydock.objects.documents import Region, Repository
from drydock.objects.errors import DrydockError


def files(region: Region, settings: SystemSettings) -> dict[str, str]:
    """Return the text of each file by its path."""
    found = {}
    for name, repository in _of(region).items():
        url, key_file = checked_repository(name, repository), f"/etc/pki/rpm-gpg/drydock-{name}.asc"
        values = {"name": name, "baseurl": url, "enabled": "1", "gpgcheck": "1"}
        if repository.gpgkey:
            found[key_file], values["gpgkey"] = repository.gpgkey, f"file://{key_file}"
        if settings["http_proxy"] and urlsplit(url).hostname in settings["no_proxy"]:
            values["proxy"] = "_none_"
        for key, value in repository.options.items():
            if not re.fullmatch(r"\w+", key) or not value.isprintable():
                raise DrydockError(f"an option of repository {name} needs a plain name, and a value on one line")
            values[key] = value
        lines = [f"[drydock-{name}]", *(f"{key}={value}" for key, value in values.items()), ""]
        found[f"/etc/yum.repos.d/drydock-{name}.repo"] = "\n".join(lines)
    return found


def commands(region: Region, settings: SystemSettings) -> list[str]:
    """Return shell commands to run before the files are written. They do nothing on an image that has no dnf."""
    found = ["rm -f /etc/yum.repos.d/*.repo"] if region.repositories.remove_unlisted and _of(region) else []
    if proxy := settings["http_proxy"]:
        line = shlex.quote(f"proxy={proxy}")
        found.append(f"[ ! -f /etc/dnf/dnf.conf ] || printf '\\n%s\\n' {line} >>/etc/dnf/dnf.conf")
    return found


def _of(region: Region) -> dict[str, Repository]:
    return {name: one for name, one in (region.repositories.model_extra or {}).items() if one.repo_type == "rpm"}
