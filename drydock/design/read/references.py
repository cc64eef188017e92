"""Reads what a `design_ref` or an asset's `location` points at."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

import requests

from drydock.design.limits import MAX_BYTES, MAX_FILES, Budget
from drydock.net.http import LimitedAdapter, limited_session, root_cause, without_password
from drydock.net.limits import OutOfTimeError, time_limit
from drydock.net.refusals import fault_of
from drydock.net.waiting import waiting_for
from drydock.objects.errors import DrydockError, TransientError

_DESIGN_SUFFIXES = (".yaml", ".yml", ".json")
_SERVICE_SCHEMES = ("deckhand+http", "deckhand+https", "promenade+http", "promenade+https")
SCHEMES = ("file", "http", "https", *_SERVICE_SCHEMES)


@dataclass(frozen=True, slots=True)
class DesignFile:
    """The name and bytes of one file of a design."""

    name: str
    content: bytes = field(repr=False)

    @property
    def is_empty(self) -> bool:
        """Whether it holds no more than white space and a byte order mark."""
        return not self.content.strip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe")


class ServiceToken(Protocol):
    """A source of the service's Keystone token."""

    def token_for(self, url: str, rejected: str | None = None) -> str | None:
        """Return the service's token, or None if it has no account. Raise if `url` may not receive the token.

        `rejected` is a token that drew a 401.
        """


@dataclass(frozen=True, slots=True)
class FileAccess:
    """The files that a reference may read: those under a root and not under a private path."""

    roots: Sequence[Path]
    private: Sequence[Path] = ()

    def is_private(self, real: Path) -> bool:
        return any(real.is_relative_to(hidden.resolve()) for hidden in self.private)

    def check(self, path: Path) -> Path:
        real = Path(os.path.realpath(path))
        if self.is_private(real):
            raise DrydockError(f"{path} belongs to the service's own state or configuration, and cannot be read")
        if not any(real.is_relative_to(root.resolve()) for root in self.roots):
            raise DrydockError(f"{path} is outside [design] file_roots")
        return real


ANY_FILE = FileAccess(roots=[Path("/")])
"""For commands that run with the operator's own rights."""


class Resolver:
    """Fetches references from files and over HTTP."""

    def __init__(self, files: FileAccess, token: ServiceToken | None = None, call_seconds: float = 120) -> None:
        self._files = files
        self._token = token
        self._call_seconds = call_seconds

    def design_files(self, reference: str) -> list[DesignFile]:
        """Return the one file at `reference`, or every YAML file under it if it is a directory."""
        path = _local_path(reference)
        if path is None:
            return [DesignFile(_shown(reference), self._download(reference))]
        if not self._files.check(path).is_dir():
            return [DesignFile(str(path), self._read_file(path))]
        files, budget = [], Budget()
        for member in self._members(path):
            file = DesignFile(str(member), self._read_file(member))
            # A repository keeps JSON for many other purposes.
            if member.suffix.lower() != ".json" or b"drydock/" in file.content.replace(b"\0", b""):
                budget.spend(characters=len(file.content))
                files.append(file)
        if not files:
            raise DrydockError(f"{path} holds no .yaml or .yml file, and no Drydock document in a .json file")
        return files

    def _members(self, directory: Path) -> list[Path]:
        """List the design's files. A folder that is passed over in silence would read as nodes that were removed."""
        found, seen = [], 0
        folders: list[tuple[Path, tuple[Path, ...]]] = [(directory, ())]
        while folders:
            folder, above = folders.pop()
            # The service's own state may lie below a root, and is no part of a design there.
            if (real := Path(os.path.realpath(folder))) in above or self._files.is_private(real):
                continue
            self._files.check(folder)
            try:
                members = [member for member in folder.iterdir() if not member.name.startswith(".")]
                folders += [(member, (*above, real)) for member in members if member.is_dir()]
                found += [m for m in members if m.suffix.lower() in _DESIGN_SUFFIXES and not m.is_dir()]
            except OSError as error:
                raise DrydockError(f"cannot read {folder}: {error.strerror}") from error
            if (seen := seen + len(members)) > MAX_FILES:
                raise DrydockError(f"{directory} holds more than the limit of {MAX_FILES:,} files")
        return sorted(found)

    def read(self, reference: str) -> bytes:
        path = _local_path(reference)
        return self._download(reference) if path is None else self._read_file(path)

    def chunks(self, reference: str) -> Iterator[bytes]:
        """Read a file or URL that is too large to hold in memory, under the caller's own `time_limit`."""
        if (path := _local_path(reference)) is None:
            yield from self._download_chunks(reference)
            return
        real = self._files.check(path)
        try:
            if real.exists() and not real.is_file():
                raise DrydockError(f"{path} is not a regular file")
            with real.open("rb") as file:
                yield from iter(lambda: file.read(2**20), b"")
        except OSError as error:
            raise DrydockError(f"cannot read {path}: {error.strerror}") from error

    def _download_chunks(self, url: str) -> Iterator[bytes]:
        adapter = LimitedAdapter(self._call_seconds)
        with _fetching(url), limited_session(adapter) as session, self._get(session, url, None) as response:
            _check_status(response, _shown(url))
            yield from response.iter_content(2**16)

    def _read_file(self, path: Path) -> bytes:
        real = self._files.check(path)
        try:
            if real.exists() and not real.is_file():
                raise DrydockError(f"{path} is not a regular file")
            if real.stat().st_size > MAX_BYTES:
                raise _too_large(str(path))
            return real.read_bytes()
        except OSError as error:
            raise DrydockError(f"cannot read {path}: {error.strerror}") from error

    def _download(self, reference: str) -> bytes:
        scheme = urlsplit(reference).scheme
        needs_token = scheme in _SERVICE_SCHEMES
        if not needs_token and scheme not in ("http", "https"):
            raise DrydockError(
                f"cannot fetch {_shown(reference)}: a reference starts with file://, http(s)://, "
                "deckhand+http(s):// or promenade+http(s)://"
            )
        url = reference.partition("+")[2] if needs_token else reference
        with (
            _fetching(reference),
            waiting_for(f"the server at {urlsplit(url).netloc.rpartition('@')[2]}"),
            time_limit(self._call_seconds),
            limited_session(LimitedAdapter(self._call_seconds)) as session,
        ):
            return _body(self._get(session, url, self._token if needs_token else None), _shown(reference))

    @staticmethod
    def _get(session: requests.Session, url: str, source: ServiceToken | None) -> requests.Response:
        session.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        token = source.token_for(url) if source else None
        if source is None or token is None:
            return session.get(url, stream=True)
        # A redirect would carry the token to a host that nobody vouched for.
        response = session.get(url, headers={"X-Auth-Token": token}, stream=True, allow_redirects=False)
        if response.status_code == 401 and (fresh := source.token_for(url, rejected=token)):
            response.close()
            response = session.get(url, headers={"X-Auth-Token": fresh}, stream=True, allow_redirects=False)
        return response


def as_reference(design: str) -> str:
    """Turn a command line's DESIGN, which may be a plain path, into a reference."""
    return design if "://" in design else Path(design).absolute().as_uri()


def _local_path(reference: str) -> Path | None:
    try:
        parts = urlsplit(reference)
    except ValueError as error:
        raise DrydockError(f"{without_password(reference)} is not a valid URL") from error
    if parts.scheme != "file":
        return None
    path = unquote(parts.path)
    if parts.netloc not in ("", "localhost") or not path.startswith("/") or "\0" in path:
        raise DrydockError(f"{_shown(reference)} is not an absolute file reference, such as file:///srv/site.yaml")
    return Path(path)


@contextmanager
def _fetching(reference: str) -> Iterator[None]:
    try:
        yield
    except (requests.exceptions.SSLError, requests.TooManyRedirects) as error:
        raise DrydockError(f"cannot fetch {_shown(reference)}: {root_cause(error)}") from error
    except ValueError as error:
        raise DrydockError(f"cannot fetch {_shown(reference)}: it is not a valid URL") from error
    except (requests.RequestException, OutOfTimeError) as error:
        raise TransientError(f"cannot fetch {_shown(reference)}: {root_cause(error)}") from error


def _check_status(response: requests.Response, shown: str) -> None:
    if response.status_code >= 300:
        raise fault_of(response, f"cannot fetch {shown}: HTTP {response.status_code} {response.reason}")


def _body(response: requests.Response, shown: str) -> bytes:
    with response:
        _check_status(response, shown)
        body = bytearray()
        for chunk in response.iter_content(2**16):
            body += chunk
            if len(body) > MAX_BYTES:
                raise _too_large(shown)
        return bytes(body)


def _shown(reference: str) -> str:
    """Leave out the password and the query, which may hold a token or a nested reference."""
    return without_password(reference).partition("?")[0]


def _too_large(shown: str) -> DrydockError:
    return DrydockError(f"{shown} is larger than the limit of {MAX_BYTES // 2**20} MiB")
