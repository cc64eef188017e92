"""The body of a multipart push, read from the disk as it is sent: an image can have hundreds of megabytes."""

import json
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_CHUNK_BYTES = 2**16


@dataclass(frozen=True, slots=True)
class Upload:
    """The two parts that DMTF's DSP0266 prescribes. Its length is known, since few BMCs take a chunked request.

    A stopped step leaves the request unfinished, so that the BMC drops it.
    """

    parameters: Mapping[str, object]
    file_name: str
    path: Path
    boundary: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)

    @property
    def content_type(self) -> str:
        return f"multipart/form-data; boundary={self.boundary}"

    def __len__(self) -> int:
        return len(self._head()) + self.path.stat().st_size + len(self._tail())

    def __iter__(self) -> Iterator[bytes]:
        yield self._head()
        with self.path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
        yield self._tail()

    def _head(self) -> bytes:
        part = f"--{self.boundary}\r\nContent-Disposition: form-data; name="
        return (
            f'{part}"UpdateParameters"\r\nContent-Type: application/json\r\n\r\n{json.dumps(self.parameters)}\r\n'
            f'{part}"UpdateFile"; filename="{self.file_name}"\r\nContent-Type: application/octet-stream\r\n\r\n'
        ).encode()

    def _tail(self) -> bytes:
        return f"\r\n--{self.boundary}--\r\n".encode()
