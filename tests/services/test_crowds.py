"""A real process, with more idle and slow callers than the usual limit on open files."""

import socket
from contextlib import ExitStack

from drydock.drivers.node.netboot.images import ImageStore
from drydock.net.open_files import allow_open_files
from tests.support.programs import free_port


def test_a_crowd_of_idle_connections_and_slow_downloads_stops_nobody(open_site, tmp_path):
    allow_open_files(8192)
    port = free_port()
    site = open_site(1, start=False, config=f"[netboot]\nbind = 127.0.0.1:{port}")
    (tmp_path / "source").write_bytes(bytes(32 * 2**20))
    image = ImageStore(site.directory / "rack" / "images").add("large", tmp_path / "source")
    process = site.spawn()
    with ExitStack() as crowd:

        def connect(number):
            client = crowd.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(60)
            client.connect(("127.0.0.1", (site.port, port)[number % 2]))
            return client

        downloads = [connect(number) for number in range(500)]
        for client in downloads:
            client.sendall(f"GET {image.url_path} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        assert {client.recv(12) for client in downloads} == {b"HTTP/1.1 200"}
        for number in range(1000):
            connect(number)

        assert site.request("GET", "/health").status_code == 204
        assert site.http.get(f"http://127.0.0.1:{port}/boot/ipxe", timeout=60).text.startswith("#!ipxe")
        site.deploy()
        process.terminate()
        assert process.wait(60) == 0
    assert "ERROR" not in process.log.read_text()
