"""The manual's nginx configuration, between the agent's code and the service."""

import random
import re
from pathlib import Path

from drydock.agent.image import fetch
from drydock.agent.link import Link
from drydock.drivers.node.netboot.images import ImageStore
from tests.support.programs import accepts, free_port, program, running

MANUAL = Path(__file__).parents[2] / "docs" / "how-to" / "images.md"


def test_nginx_fetches_an_image_once_and_then_serves_it_alone(open_site, tmp_path):
    site, port = open_site(1), free_port()
    (tmp_path / "source").write_bytes(content := random.Random(1).randbytes(20 * 2**20))
    added = ImageStore(site.directory / "rack" / "images").add("large", tmp_path / "source")
    block = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    block = block.replace("/var/cache/nginx/drydock", "cache").replace("8080", f"127.0.0.1:{port}")
    block = re.sub(r"proxy_pass .*;", f"proxy_pass {site.url};", block)
    paths = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    head = "daemon off; master_process off; user root; pid nginx.pid; events {}"
    (tmp_path / "nginx.conf").write_text(f"{head} http {{ access_log off; {paths} {block} }}")
    image = {
        "path": added.url_path,
        "size": added.size,
        "sha256": added.sha256,
        "mirrors": [f"http://127.0.0.1:{port}"],
    }

    command = [program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with running(command, tmp_path, lambda: accepts(port)):
        for name in ("first", "second"):
            fetch(link := Link(site.url), image, tmp_path / name)
            assert ((tmp_path / name).read_bytes() == content, link.warnings) == (True, [])
            added.path.unlink(missing_ok=True)
