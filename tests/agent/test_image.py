import hashlib
import io
import tarfile
import urllib.error

import pytest

from drydock.agent.checks.packages import check_image
from drydock.agent.image import fetch, unpack
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

IMAGE = {"path": "/images/root/x", "size": 5, "sha256": hashlib.sha256(b"whole").hexdigest()}


class Reply(io.BytesIO):
    def __init__(self, content, status=200):
        super().__init__(content)
        self.status = status


class Service:
    def __init__(self, *replies):
        self.replies = list(replies)
        self.starts = []

    def download(self, path, start):
        self.starts.append(start)
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return reply if isinstance(reply, Reply) else Reply(reply)

    def pause(self, seconds):
        pass

    def report(self, kind, message):
        pass


def test_a_download_that_breaks_off_is_resumed(tmp_path):
    service = Service(b"wh", ConnectionRefusedError(), Reply(b"o", 206), Reply(b"le", 206))
    fetch(service, IMAGE, tmp_path / "image")
    assert (tmp_path / "image").read_bytes() == b"whole"
    assert service.starts == [0, 2, 2, 3]


def test_a_server_that_ignores_the_range_starts_the_file_again(tmp_path):
    fetch(Service(b"who", b"whole"), IMAGE, tmp_path / "image")
    assert (tmp_path / "image").read_bytes() == b"whole"


def test_each_new_byte_renews_the_patience(tmp_path):
    replies = [reply for byte in b"whole" for reply in (*[TimeoutError()] * 50, Reply(bytes([byte]), 206))]
    fetch(Service(*replies), IMAGE, tmp_path / "image")
    assert (tmp_path / "image").read_bytes() == b"whole"


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([b"wrong"], "SHA-256"),
        ([urllib.error.HTTPError("", 404, "", {}, io.BytesIO())], "HTTP 404"),
        ([b"w"] * 100, "ended after 1 of 5 bytes"),
    ],
)
def test_a_bad_image_is_refused(replies, cause, tmp_path):
    with pytest.raises(OrderError, match=cause):
        fetch(Service(*replies), IMAGE, tmp_path / "image")


def test_a_failed_unpack_quotes_the_command(tmp_path):
    with tarfile.open(tmp_path / "image", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("file"))
    with pytest.raises(OrderError, match=r"`tar --extract .*` ended with status 2: .*missing"):
        unpack(Shell(), tmp_path / "image", "tar", tmp_path / "missing")


def test_an_image_that_cannot_be_decompressed_in_memory_is_refused_before_any_write(tmp_path):
    class FullShell:
        def run(self, *command, **options):
            raise OrderError("zstd: error 70 : Write error : cannot write block : No space left on device")

    (archive := tmp_path / "image").write_bytes(b"\x28\xb5\x2f\xfd")
    with pytest.raises(OrderError, match=r"too little memory to decompress the image.*No disk was written"):
        check_image(FullShell(), {"image": {"format": "ext4"}}, archive, link=None)
