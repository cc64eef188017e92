"""A real nginx on loopback, which ends TLS and serves a site under the prefix /drydock."""

from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.loopback import self_signed
from tests.support.programs import accepts, free_port, program, running

_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary}
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate {certificate.path};
        ssl_certificate_key {certificate.key_path};
        default_type text/html;
        if (-f {directory}/404) {{ return 404; }}
        if (-f {directory}/401) {{ return 401; }}
        if (-f {directory}/429) {{ return 429; }}
        if (-f {directory}/200) {{ return 200 "<h1>Down for maintenance</h1>"; }}
        location /drydock/ {{
            proxy_pass {upstream}/;
            proxy_set_header Host $http_host;
        }}
    }}
}}
"""


@contextmanager
def tls_proxy(directory, upstream):
    """Yields its `url`, and `answering(status)`, within which it answers every request with a page of its own."""
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    values = {"certificate": self_signed(directory), "directory": directory, "temporary": temporary}
    (directory / "nginx.conf").write_text(_CONFIG.format(port=port, upstream=upstream, **values))

    @contextmanager
    def answering(status):
        (directory / str(status)).touch()
        yield
        (directory / str(status)).unlink()

    command = [program("nginx"), "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    with running(command, directory, lambda: accepts(port)):
        yield SimpleNamespace(url=f"https://127.0.0.1:{port}/drydock", answering=answering)
