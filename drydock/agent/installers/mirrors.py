"""Reads an image from a cache that nobody vouches for. The caller checks the bytes."""

import http.client
import time
import urllib.request
from collections.abc import Iterator

from drydock.agent.link import Link
from drydock.agent.orders import RootImage

# A mirror is given up once a mebibyte takes longer than this.
_MIRROR_SECONDS = 30.0
_BLOCK = 2**20


class MirrorError(Exception):
    """The mirror does not deliver the image, and the next one must be asked."""


def blocks_from(mirror: str, image: RootImage, start: int = 0) -> Iterator[bytes]:
    """Yield the image from the byte `start` to its end."""
    # A mirror gets no token, and with only these handlers no proxy is used and no redirect is followed.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    if mirror.startswith("https:"):
        opener.add_handler(urllib.request.HTTPSHandler())
    size, headers = image["size"], {"Range": f"bytes={start}-"} if start else {}
    try:
        request = urllib.request.Request(mirror + image["path"], headers=headers)
        with opener.open(request, timeout=_MIRROR_SECONDS) as response:
            if response.status not in (http.HTTPStatus.OK, http.HTTPStatus.PARTIAL_CONTENT):
                raise MirrorError(f"HTTP {response.status}")
            position, waited = start if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0, 0.0
            while position < size:
                # The time that the caller takes over a block, such as to write it, is not the mirror's.
                asked = time.monotonic()
                if not (block := response.read1(min(size - position, _BLOCK))):
                    raise MirrorError(f"it ended after {position} of {size} bytes")
                before, position = position, position + len(block)
                waited = 0 if before // _BLOCK != position // _BLOCK else waited + time.monotonic() - asked
                if position < size and waited > _MIRROR_SECONDS:
                    raise MirrorError("it is too slow")
                yield block[max(start - before, 0) :]
    except (OSError, ValueError, http.client.HTTPException) as error:
        # The text of the other errors may quote what the mirror sent.
        raise MirrorError(str(error) if isinstance(error, OSError) else "its reply is not HTTP") from error


def pass_over(link: Link, mirror: str, fault: object) -> None:
    link.warnings.append(f"the image mirror {mirror} was passed over: {fault}")
