"""An image of real size, sent over loopback by the service and by nginx."""

import getpass
import http.client
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.harness import Figure, Setting
from drydock.drivers.node.netboot.images import ImageStore
from tests.support.programs import accepts, free_port, program, running

_MIB = 2**20
_NGINX = """
daemon off;
user {user};
worker_processes auto;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    sendfile on;
    tcp_nopush on;
    {temporary}
    server {{
        listen 127.0.0.1:{port};
        location = {path} {{ alias {file}; }}
    }}
}}
"""


def sending(setting: Setting) -> Iterator[Figure]:
    mib, machines = setting.size((1024, 32), (8, 2))
    with setting.instant(1) as bench:
        directory, port = bench.site.directory, free_port()
        with (directory / "source").open("wb") as source:
            source.writelines(os.urandom(_MIB) for _ in range(mib))
        image = ImageStore(directory / "rack" / "images").add("large", directory / "source")
        (directory / "source").unlink()
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (directory / "nginx.conf").write_text(
            _NGINX.format(user=getpass.getuser(), temporary=temporary, port=port, path=image.url_path, file=image.path)
        )
        command = [program("nginx"), "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
        with running(command, directory, lambda: accepts(port), grace_seconds=10):
            # Both then find the file in the page cache.
            _fetch(port, image.url_path, image.size)
            theirs, ours = (_seconds(one, image.url_path, image.size, machines) for one in (port, bench.site.port))
    yield Figure(f"sending {mib:,} MiB to {machines} machines, over nginx", ours, "s", theirs, 1.25)


def _seconds(port: int, path: str, size: int, machines: int) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(machines) as pool:
        list(pool.map(lambda _: _fetch(port, path, size), range(machines)))
    return time.perf_counter() - started


def _fetch(port: int, path: str, size: int) -> None:
    """It only counts the bytes. A client that did more would be the bottleneck, and make both servers look alike."""
    buffer, received = bytearray(_MIB), 0
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        while count := reply.readinto(buffer):
            received += count
    if (reply.status, received) != (200, size):
        raise SystemExit(f"port {port} answered {reply.status}, with {received} of {size} bytes")
