"""Puts together the shell scripts that run on nodes. A value only ever reaches one as a quoted variable."""

import base64
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources

STATE = "/var/lib/drydock"
JOBS = f"{STATE}/jobs"


def script(names: Sequence[str], variables: Mapping[str, str]) -> str:
    """Join the named scripts into one that the shell reads whole first, so that a truncated copy does nothing."""
    assignments = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    body = "".join(map(_source, ("common", *names)))
    return f"SCRIPTS={shlex.quote(' '.join(names))}\n{assignments}main() {{\n{body}}}\n{{ main </dev/null; }}\n"


def file_list(files: Mapping[str, str], mode: str = "600") -> str:
    """Return the value of FILES."""
    return "\n".join(f"{mode} {path} {base64.b64encode(text.encode()).decode()}" for path, text in files.items())


@cache
def _source(name: str) -> str:
    return (resources.files(__package__) / "scripts" / f"{name}.sh").read_text()
