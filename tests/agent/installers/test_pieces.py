import hashlib
import io
import urllib.error

import pytest

from drydock.agent.installers.pieces import Pieces
from drydock.agent.session import OrderError

CONTENT = b"0123456789"
DIGESTS = [hashlib.sha256(piece).hexdigest() for piece in (b"0123", b"4567", b"89")]


class Reply(io.BytesIO):
    def __init__(self, content, status=206):
        super().__init__(content)
        self.status = status


class Service:
    """Gives its scripted replies, and then sound ones."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.starts = []

    def download(self, path, start):
        self.starts.append(start)
        if isinstance(reply := self.replies.pop(0) if self.replies else Reply(CONTENT[start:]), Exception):
            raise reply
        return reply

    def pause(self, seconds):
        pass

    def report(self, kind, message):
        pass


def checked(service, room):
    spool = io.BytesIO()
    pieces = Pieces(service, {"path": "/image", "size": len(CONTENT)}, 4, DIGESTS, spool)
    pieces.check(room, lambda done: None)
    assert len(spool.getvalue()) <= max(room, 0)
    return pieces


@pytest.mark.parametrize(("room", "starts"), [(10, [0]), (9, [0, 8]), (6, [0, 4]), (0, [0, 0]), (-5, [0, 0])])
def test_only_what_does_not_fit_in_memory_is_fetched_twice(room, starts):
    service = Service()
    assert b"".join(checked(service, room)) == CONTENT
    assert service.starts == starts


def test_a_bad_last_piece_is_found_by_the_check_although_there_is_no_room_for_it():
    with pytest.raises(OrderError, match="piece 3 of 3 of the image has the SHA-256"):
        checked(Service(Reply(b"012345678X")), room=0)


def test_no_byte_of_a_piece_that_changed_after_the_check_is_handed_on():
    handed = []
    with pytest.raises(OrderError, match="piece 2 of 3"):
        handed.extend(checked(Service(Reply(CONTENT), Reply(b"0123456X89")), room=0))
    assert handed == [b"0123"]


def test_a_download_resumes_within_a_piece_and_each_new_byte_renews_the_patience():
    service = Service(*(reply for byte in CONTENT for reply in (*[TimeoutError()] * 50, Reply(bytes([byte])))))
    assert b"".join(checked(service, 10)) == CONTENT
    assert sorted(set(service.starts)) == list(range(10))


def test_a_proxy_that_ignores_the_range_or_sends_too_much_does_no_harm():
    assert b"".join(checked(Service(Reply(b"01234"), Reply(CONTENT + b"more", 200)), 10)) == CONTENT


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([urllib.error.HTTPError("", 404, "", {}, io.BytesIO())], "HTTP 404"),
        ([Reply(b"0", 200) for _ in range(100)], "ended after 1 of 10 bytes"),
    ],
)
def test_a_download_that_cannot_succeed_is_given_up(replies, cause):
    with pytest.raises(OrderError, match=cause):
        checked(Service(*replies), 10)
