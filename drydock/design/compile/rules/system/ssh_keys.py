"""Each of the Region's `authorized_keys` is a whole OpenSSH public key."""

import base64
import re
from collections.abc import Iterator

from drydock.design.compile.assembly import of_kind
from drydock.design.compile.rules.rule import Fault, Rule, Scope
from drydock.objects.documents import DocumentId, Region
from drydock.objects.findings import Level

# Options may come before the type, and a comment after the key: see sshd(8), "AUTHORIZED_KEYS FILE FORMAT".
_KEY = re.compile(r"(?:^|\s)(?P<type>(?:sk-)?(?:ssh|ecdsa)-[\w@.-]+)\s+(?P<body>AAAA[A-Za-z0-9+/]*)=*(?:\s|$)")
# A key is a row of fields, each after its length (RFC 4253, section 6.6). The first one repeats the type.
_FIELDS = {"ssh-rsa": 3, "ssh-ed25519": 2, **{f"ecdsa-sha2-nistp{bits}": 3 for bits in (256, 384, 521)}}


def check(scope: Scope) -> Iterator[Fault]:
    talos = scope.nodes_with_format("talos")
    for name, region in of_kind(scope.documents, Region).items():
        if talos and region.authorized_keys:
            detail = f"they are left out on {talos}: Talos has no SSH"
            yield Fault(DocumentId("Region", name), ("authorized_keys",), detail, Level.WARNING)
        for position, entry in enumerate(region.authorized_keys):
            if problem := _fault(entry):
                detail = f"nobody can log in with it: {problem}"
                yield Fault(DocumentId("Region", name), ("authorized_keys", position), detail, Level.WARNING)


def _fault(entry: str) -> str | None:
    """The entry is never quoted, since what was pasted there by mistake may be a secret."""
    if "PRIVATE KEY" in entry:
        return "it is a private key, which every node would be sent; use the .pub file"
    if re.fullmatch(r"(gh|lp):\S+", entry.strip()):
        return "it names an account for ssh-import-id, and keys are not fetched; paste the key itself"
    lines = [line for line in map(str.strip, entry.splitlines()) if line and not line.startswith("#")]
    return next(filter(None, map(_line_fault, lines)), None)


def _line_fault(line: str) -> str | None:
    key = _KEY.search(line)
    if key is None:
        return "it is not an OpenSSH public key, such as 'ssh-ed25519 AAAA... comment'"
    kind, body = key["type"], key["body"]
    # Padding is optional here, and a last character that stands alone holds no whole byte.
    blob = base64.b64decode((body[:-1] if len(body) % 4 == 1 else body) + "==")
    is_of_its_type = blob[4:].startswith(kind.encode())
    if is_of_its_type and kind in _FIELDS and not _holds_fields(blob, _FIELDS[kind]):
        return "the key is cut short, or broken by a space or a line break"
    if not is_of_its_type and (actual := next((one for one in _FIELDS if blob[4:].startswith(one.encode())), None)):
        return f"the key is of the type {actual}, which is not the type written before it"
    return None


def _holds_fields(blob: bytes, count: int) -> bool:
    end = 0
    for _ in range(count):
        end += 4 + int.from_bytes(blob[end : end + 4])
    return end == len(blob)


RULE = Rule("DD5020", "SSH Keys", "Give each key as the one line of its .pub file.", check)
