"""The part of an install order that all nodes share: logins, repositories, time and proxy."""

import re
from dataclasses import dataclass

from drydock.agent.orders import AptRepository, SystemSettings
from drydock.objects.documents import Region, Repository
from drydock.objects.errors import DrydockError

# Printable ASCII with nothing that would end a value, or begin a comment, in the files that these words go into.
_WORD = re.compile(r'(?:(?!["#\\])[!-~])+')


@dataclass(frozen=True, slots=True)
class PlatformSettings:
    """What `[netboot]` says of installed systems. The Region's time servers and proxy take the place of these."""

    ntp_servers: tuple[str, ...] = ()
    http_proxy: str | None = None
    """Used for HTTP and HTTPS, by apt and by login sessions."""
    no_proxy: tuple[str, ...] = ()
    admin_user: str = "drydock"
    """The account that gets the Region's keys, and sudo."""


def system_settings(region: Region, platform: PlatformSettings) -> SystemSettings:
    if not re.fullmatch(r"[a-z_][a-z0-9_-]{0,31}", platform.admin_user):
        raise DrydockError(f"{platform.admin_user!r} cannot name the admin user")
    repositories = region.repositories.model_extra or {}
    proxy, direct = platform.http_proxy, platform.no_proxy
    if region.proxy:
        proxy, direct = region.proxy.url, region.proxy.no_proxy
    return {
        "admin_user": platform.admin_user,
        "authorized_keys": [key.strip() for key in region.authorized_keys],
        "ntp_servers": [_word("an NTP server", server) for server in region.ntp_servers or platform.ntp_servers],
        "http_proxy": _word("the HTTP proxy", proxy) if proxy else None,
        "no_proxy": [_word("a no_proxy host", host) for host in direct],
        "repositories": [_repository(name, entry) for name, entry in repositories.items() if entry.repo_type == "apt"],
        "remove_unlisted_repositories": region.repositories.remove_unlisted,
    }


def checked_repository(name: str, repository: Repository) -> str:
    """Return its URL."""
    what = f"repository {name}"
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        raise DrydockError(f"{what} needs a name made of letters, digits and _.-")
    if not repository.url:
        raise DrydockError(f"{what} has no url")
    return _word(f"the url of {what}", repository.url)


def _repository(name: str, repository: Repository) -> AptRepository:
    what = f"repository {name}"
    options = {"arch": ",".join(repository.arches), **repository.options}
    return {
        "name": name,
        "url": checked_repository(name, repository),
        "key": repository.gpgkey,
        "options": [_word(f"an option of {what}", f"{key}={value}") for key, value in options.items() if value],
        "distributions": [_word(f"a distribution of {what}", suite) for suite in repository.distributions],
        "subrepos": [_word(f"a subrepo of {what}", subrepo) for subrepo in repository.subrepos],
        "components": [_word(f"a component of {what}", component) for component in repository.components],
    }


def _word(what: str, text: str) -> str:
    if not _WORD.fullmatch(text):
        # Not quoted, since a URL may hold a password.
        raise DrydockError(f"{what} must be one word of ASCII, with no quote, backslash or #")
    return text
