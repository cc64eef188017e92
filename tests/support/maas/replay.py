"""Puts one recorded request to the stand-in, and compares the answers."""

import base64

from tests.support.maas.protocol import Params, RefusalError
from tests.support.maas.stand_in import Call

CREATES = {
    "fabrics": "fabric",
    "vlans": "vlan",
    "subnets": "subnet",
    "ipranges": "range",
    "interfaces": "interface",
    "partitions": "partition",
    "volume-groups": "group",
    "volume-group": "disk",
}


def differences(ours, theirs, is_abridged, ignored, place=""):
    """The stand-in may leave a field out, but it invents none, and whatever both give must agree."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        if not is_abridged and (invented := ours.keys() - theirs.keys()):
            yield f"{place}: MAAS has no {invented}"
        for key in (ours.keys() & theirs.keys()) - ignored:
            yield from differences(ours[key], theirs[key], is_abridged, ignored, f"{place}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from differences(*pair, is_abridged, ignored, f"{place}[{index}]")
    elif ours != theirs and not (ours in ("", None) and theirs in ("", None)):
        yield f"{place}: {str(ours)[:200]}, recorded {str(theirs)[:200]}"


def pairs_of(values):
    return [
        (name, str(item))
        for name, value in (values or {}).items()
        for item in (value if isinstance(value, list) else [value])
    ]


def play(maas, exchange, ignored=frozenset()):
    """Yield how the stand-in's answer differs from the recorded one."""
    path, theirs = exchange["path"].removeprefix("/MAAS/api/2.0/"), exchange["body"]
    pairs = pairs_of(exchange["query"]) + pairs_of(exchange["form"])
    kind = next((CREATES[part] for part in reversed(path.split("/")) if part in CREATES), None)
    op = dict(pairs).get("op")
    if kind and exchange["method"] == "POST" and exchange["status"] == 200 and (op or "create").startswith("create"):
        maas.region.next_ids[kind] = theirs["id"] - 1
    try:
        status, ours = maas.answer(Call(exchange["method"], path, op, Params([p for p in pairs if p[0] != "op"])))
    except RefusalError as refusal:
        status, ours = refusal.status, refusal.body
    if status != exchange["status"]:
        yield f"HTTP {status} {str(ours)[:200]}, recorded {exchange['status']}"
    elif status >= 400:
        if isinstance(ours, dict) != isinstance(theirs, dict) or (
            isinstance(ours, dict) and ours.keys() - theirs.keys()
        ):
            yield f"{ours}, recorded {theirs}"
    elif status != 204:
        theirs = base64.b64decode(theirs) if exchange.get("body_encoding") else theirs
        yield from differences(ours, theirs, "abridged" in exchange, ignored)
