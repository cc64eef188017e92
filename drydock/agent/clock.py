"""Sets the machine's clock by the service's. apt and TLS refuse what seems to come from the future."""

import time

from drydock.agent.link import Link
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

# HTTP gives whole seconds, and the reply takes time to arrive.
_TOLERANCE_SECONDS = 5


def follow_service(shell: Shell, link: Link) -> bool:
    """Wait until the service answers, set the system's clock if it is wrong, and return whether it was."""
    told = link.service_time()
    if told is None or abs(error := time.time() - told) <= _TOLERANCE_SECONDS:
        return False
    if shell.run("timedatectl", "show", "--property=NTPSynchronized", "--value", check=False).strip() == "yes":
        return False
    print(f"drydock: the clock is {abs(error):.0f} s {'ahead of' if error > 0 else 'behind'} the service's. Setting it")
    shell.run("date", "--utc", f"--set=@{time.time() - error:.0f}", check=False)
    return True


def save(shell: Shell) -> bool:
    """Write the time to the hardware clock, from which the next boot starts, and return whether that worked."""
    # Since Debian 13 and Ubuntu 24.04, util-linux's hwclock is in a package that images leave out.
    for program in (["hwclock"], ["busybox", "hwclock"]):
        try:
            shell.run(*program, "-w", "-u")
        except OrderError:
            continue
        return True
    return False
