"""Lets a person into the ramdisk."""

import os
import threading
import time
from pathlib import Path

from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

_HOST_KEY = Path("/etc/dropbear/dropbear_ed25519_host_key")
_PID = Path("/run/dropbear.pid")
_SYNC_SECONDS = 2
_GREETING = """
This is Drydock's rescue ramdisk. It has mounted, assembled and written nothing.

  lsblk -f                   list the disks and what is on them
  mdadm --assemble --scan    start software RAID arrays
  vgchange -ay               activate LVM volumes

Unmount what you mount before `drydock node unrescue`, which cuts the power.

"""


def open_ssh(shell: Shell, keys: list[str]) -> str:
    """Let `keys` log in as root, and return the public host key. That is made here, so it lasts for one boot."""
    try:
        Path("/root/.ssh").mkdir(mode=0o700, exist_ok=True)
        Path("/root/.ssh/authorized_keys").write_text("".join(f"{key.strip()}\n" for key in keys))
        _HOST_KEY.parent.mkdir(exist_ok=True)
    except OSError as error:
        raise OrderError(str(error), shell.log) from error
    if not _HOST_KEY.exists():
        shell.run("dropbearkey", "-t", "ed25519", "-f", _HOST_KEY)
    if not _PID.exists():
        # It listens before it goes into the background. There it would keep our pipes open, and `run` waiting.
        shell.run("sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh", "dropbear", "-s", "-r", _HOST_KEY, "-P", _PID)
    for line in shell.run("dropbearkey", "-y", "-f", _HOST_KEY).splitlines():
        if line.startswith("ssh-ed25519 "):
            return " ".join(line.split()[:2])
    raise OrderError("dropbearkey showed no public key", shell.log)


def await_repairs() -> None:
    """A rescue ends with a cut of the power, so what a person writes is flushed to the disks as they go."""

    def flush() -> None:
        while True:
            time.sleep(_SYNC_SECONDS)
            os.sync()

    Path("/etc/motd").write_text(_GREETING)
    threading.Thread(target=flush, daemon=True).start()
