"""Keeps dnsmasq running on what prepare_site last wrote. It reads address ranges only when it starts."""

import shutil
import subprocess
import threading
from pathlib import Path

from drydock.drivers.node.netboot.boot_config import DNSMASQ_CONF
from drydock.objects.errors import DrydockError

_CHECK_SECONDS = 0.5


def supervise(directory: Path, stop: threading.Event, more_options: tuple[str, ...] = ()) -> None:
    """Return once `stop` is set. Raise if dnsmasq ends by itself."""
    program = shutil.which("dnsmasq") or shutil.which("dnsmasq", path="/usr/sbin:/sbin")
    if program is None:
        raise DrydockError("dnsmasq is not installed: apt-get install dnsmasq-base")
    conf = directory / DNSMASQ_CONF
    while not stop.is_set():
        if (content := _content(conf)) is None:
            stop.wait(_CHECK_SECONDS)
            continue
        # It serves TFTP as the service's user, since the state directory is closed to all others.
        options = ["--keep-in-foreground", "--log-facility=-", "--pid-file=", f"--user={conf.owner()}", *more_options]
        with subprocess.Popen([program, f"--conf-file={conf}", *options]) as dnsmasq:
            try:
                while not stop.wait(_CHECK_SECONDS) and _content(conf) == content:
                    if dnsmasq.poll() is not None:
                        raise DrydockError(f"dnsmasq ended with status {dnsmasq.returncode}")
            finally:
                dnsmasq.terminate()


def _content(conf: Path) -> bytes | None:
    try:
        return conf.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DrydockError(f"cannot read {conf}: {error.strerror}") from error
