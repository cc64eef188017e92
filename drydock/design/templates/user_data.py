"""Renders a node's user data and checks its form. User data is a secret, so no message here quotes it."""

import email
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from drydock.design.limits import MAX_USER_DATA_BYTES, Budget
from drydock.design.read.yaml_reader import read_stream
from drydock.design.templates import sandbox
from drydock.design.templates.rendering import node_variables
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.site import Node, Site

_CLOUD_CONFIG = "#cloud-config"
_CLOUD_INIT_HEADERS = (_CLOUD_CONFIG, "#!", "#cloud-boothook", "#include", "#part-handler", "## template: jinja")
_MIME = re.compile(r"(content-type|mime-version):", re.IGNORECASE)
# Drydock adds to these. cloud-init would drop the addition if the user's value were of another type.
_MERGED = {"users": list, "write_files": list, "mounts": list, "packages": list, "runcmd": list, "apt": dict}


def variables_for(site: Site, node: Node) -> dict[str, object]:
    return {"node": node_variables(site, node), **({"cluster": node.cluster} if node.cluster else {})}


def user_data_of(site: Site, node: Node, on_undefined: Callable[[str], object] = lambda name: None) -> str | None:
    """Return the text that the node is to get, or raise if its reader could not use it."""
    if not node.user_data:
        return None
    template = _within_limit(node.user_data)
    try:
        text, undefined = sandbox.run("render", text=template, variables=variables_for(site, node))
    except (sandbox.LimitError, TransientError):
        raise
    except DrydockError as error:
        # Jinja quotes the token that it stumbles over, which may be part of a password.
        place = re.match(r"line \d+", str(error))
        problem = f"has a syntax error in {place[0]}" if place else "fails as it is rendered, as with an unknown name"
        advice = "Put text that is not meant for Drydock between {% raw %} and {% endraw %}"
        raise DrydockError(f"the user data's template {problem}. {advice}") from None
    for name in undefined:
        on_undefined(name)
    # cloud-init goes by the very first characters. Jinja has dropped the last line break.
    if not (text := _within_limit(text).lstrip("\ufeff").lstrip()):
        return None
    _CHECKS[node.user_data_format](text)
    return text if text.endswith("\n") else f"{text}\n"


def is_mime(text: str) -> bool:
    return bool(_MIME.match(text))


def cloud_configs_in(text: str) -> list[dict[str, Any]]:
    """Return the settings of the text, or of each cloud-config in its MIME archive. Every scalar in them is text."""
    if is_mime(text):
        return [_settings_in(part, f"part {number} of the user data") for number, part in _configs_in_archive(text)]
    return [_settings_in(text, "the user data")] if _first_word(text) == _CLOUD_CONFIG else []


def _configs_in_archive(text: str) -> Iterator[tuple[int, str]]:
    """cloud-init only logs a warning for an archive or a part that it cannot read, and ends as if all were well."""
    archive = email.message_from_bytes(text.encode())
    if "MIME-Version" not in archive:
        raise DrydockError("the user data's MIME archive needs the header MIME-Version: 1.0")
    parts = [part for part in archive.walk() if not part.is_multipart()]
    if any(part.get_content_maintype() == "multipart" for part in parts):
        raise DrydockError("the user data's MIME archive has no part: no line holds the boundary that it names")
    for number, part in enumerate(parts, 1):
        payload, kind = part.get_payload(decode=True), part.get_content_type()
        content = payload.decode(errors="replace") if isinstance(payload, bytes) else ""
        if kind == "text/cloud-config" or (kind == "text/plain" and _first_word(content) == _CLOUD_CONFIG):
            yield number, content


def _first_word(text: str) -> str:
    return "".join(text.split(None, 1)[:1]).lower()


def _settings_in(text: str, what: str) -> dict[str, Any]:
    # A file's content may be any bytes, and the design's reader takes only text.
    documents = _yaml_in(text.replace("!!binary", "!!str"), what)
    if len(documents) > 1 or not all(isinstance(one, dict) for one in documents):
        raise DrydockError(f"{what} starts with #cloud-config, so the rest must be one YAML map")
    settings = documents[0] if documents else {}
    for key, kind in _MERGED.items():
        if key in settings and not isinstance(settings[key], kind):
            raise DrydockError(f"`{key}` in {what} must be a {'list' if kind is list else 'map'}")
    return settings


def _within_limit(text: str) -> str:
    if len(text.encode()) > MAX_USER_DATA_BYTES:
        raise DrydockError(f"the user data is larger than the limit of {MAX_USER_DATA_BYTES // 2**20} MiB")
    return text


def _yaml_in(text: str, what: str = "the user data") -> list[Any]:
    documents = list(read_stream(text.encode(), Budget()))
    for document in documents:
        for fault in document.faults:
            raise DrydockError(f"{what} is not valid YAML in line {fault.line}")
        for repeat in document.repeats:
            raise DrydockError(f"{what} repeats a key in line {repeat.fault.line}, so one value would be lost")
    return [document.value for document in documents if document.value is not None]


def _check_cloud_init(text: str) -> None:
    if not text.lower().startswith(_CLOUD_INIT_HEADERS) and not is_mime(text):
        raise DrydockError(
            "cloud-init would ignore the user data: its first line must be #cloud-config, or #! for a script. "
            "For Ignition or Talos, set platform.user_data_format"
        )
    cloud_configs_in(text)


def _check_ignition(text: str) -> None:
    try:
        config = json.loads(text)
    except (ValueError, RecursionError) as error:
        if re.search(r"^variant:", text, re.MULTILINE):
            raise DrydockError("the user data is for Butane: give the JSON that `butane` makes of it") from None
        raise DrydockError(f"the user data is not valid JSON in line {getattr(error, 'lineno', 1)}") from None
    head = config.get("ignition") if isinstance(config, dict) else None
    if not isinstance(head, dict) or not str(head.get("version")).startswith("3."):
        raise DrydockError("the user data is no Ignition config of version 3: it needs ignition.version, as 3.3.0")


def _check_talos(text: str) -> None:
    if text.startswith(_CLOUD_CONFIG):
        raise DrydockError("Talos would ignore the user data, since it starts with #cloud-config")
    if not any(isinstance(one, dict) and isinstance(one.get("machine"), dict) for one in _yaml_in(text)):
        raise DrydockError("the user data is no machine configuration, as `talosctl gen config` writes them")


_CHECKS = {"cloud-init": _check_cloud_init, "ignition": _check_ignition, "talos": _check_talos}
