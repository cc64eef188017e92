"""The Region's time servers and proxy are in a form that every node's programs take."""

import ipaddress
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from drydock.design.compile.assembly import of_kind
from drydock.design.compile.rules.rule import Fault, Rule, Scope
from drydock.objects.documents import DocumentId, FieldPath, Region

_HOST_NAME = re.compile(r"(?a)\w[\w.-]{0,252}")
_DIRECT = re.compile(r"(?a)[\w.:][\w.:/-]*")
# These would end the value, or begin a comment, in apt's configuration or in /etc/environment.
_URL_TEXT = re.compile(r"""(?:(?!["'#$`\\])[!-~])+""")


def check(scope: Scope) -> Iterator[Fault]:
    for name, region in of_kind(scope.documents, Region).items():
        yield from (Fault(DocumentId("Region", name), field, detail) for field, detail in _faults(region))


def _faults(region: Region) -> Iterator[tuple[FieldPath, str]]:
    for position, server in enumerate(region.ntp_servers):
        if not _is_host(server):
            yield ("ntp_servers", position), "it must be one host name or address, with no port"
    if region.proxy is None:
        return
    if not _is_proxy(region.proxy.url):
        # The URL is not quoted, since it may hold a password.
        yield ("proxy", "url"), "it must be of the form http://HOST:PORT, with any password percent-encoded"
    for position, host in enumerate(region.proxy.no_proxy):
        if not _DIRECT.fullmatch(host):
            yield ("proxy", "no_proxy", position), "it must be one host name, domain, address or subnet, with no *"


def _is_host(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return _HOST_NAME.fullmatch(text) is not None
    return "%" not in text


def _is_proxy(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_server = parts.scheme in ("http", "https") and _is_host(parts.hostname or "") and parts.port != 0
    except ValueError:
        return False
    return is_server and parts.path in ("", "/") and not parts.query and _URL_TEXT.fullmatch(url) is not None


RULE = Rule("DD5012", "Time Servers and Proxy", "Give each server an entry of its own, and the proxy its URL.", check)
