"""Masks the query of a URL, where any value may be a token or a signature."""

import re
from urllib.parse import unquote

MASK = "***"

_HARMLESS = {
    # Code hosts and file servers.
    *("at", "branch", "commit", "download", "format", "inline", "path", "raw", "ref", "ref_type", "rev", "revision"),
    *("site", "tag", "version"),
    # Deckhand's documents, and Promenade's join scripts.
    *("cleartext-secrets", "schema", "design_ref", "domain", "hostname", "ip", "labels.dynamic", "labels.static"),
    # libvirt. A node's record holds its URI as it is shown, and is compared with the design's.
    *("keyfile", "no_tty", "no_verify", "pkipath", "socket"),
}
_NAME = re.compile(r"[A-Za-z][\w.\[\]-]{0,39}")
# With any other character, a value may hold further parameters, or a URL that has a secret of its own.
_PLAIN_VALUE = re.compile(r"[\w .,:/+=~^-]*")


def masked_query(query: str) -> str:
    """Mask each value but those that are known to be harmless. A second call changes nothing more."""
    # A semicolon separates parameters for some servers only. For the others, what follows it is part of the secret.
    return "&".join(map(_masked_parameter, query.split("&")))


def _masked_parameter(parameter: str) -> str:
    if all(map(_is_harmless, parameter.split(";"))):
        return parameter
    name, _, value = parameter.partition("=")
    # With no value, or only base64's padding for one, the name is itself the token.
    return f"{name}={MASK}" if value.strip("=") and _NAME.fullmatch(name) else MASK


def _is_harmless(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    return not parameter or (name.lower() in _HARMLESS and _PLAIN_VALUE.fullmatch(unquote(value)) is not None)
