"""Kubernetes' rules for node labels."""

import re
from collections.abc import Iterator, Mapping

_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
_DNS_SUBDOMAIN = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
_NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


def label_faults(labels: Mapping[str, str]) -> Iterator[str]:
    """Describe each label that Kubernetes would refuse."""
    for key, value in labels.items():
        prefix, slash, name = key.rpartition("/")
        if slash and (len(prefix) > 253 or not _DNS_SUBDOMAIN.fullmatch(prefix)):
            yield f"label {key!r}: the part before '/' must be a lower-case DNS name of at most 253 characters"
        if not _NAME.fullmatch(name):
            yield f"label {key!r}: the name must be {_NAME_RULE}"
        if value and not _NAME.fullmatch(value):
            yield f"label {key!r}: the value {value!r} must be {_NAME_RULE}"
