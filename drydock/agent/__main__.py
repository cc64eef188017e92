"""Started by the ramdisk's init."""

import sys
from contextlib import nullcontext
from pathlib import Path

from drydock.agent import clock, uplink
from drydock.agent.consoles import open_consoles
from drydock.agent.link import DismissedError, Link
from drydock.agent.machine import RealMachine
from drydock.agent.session import run_session
from drydock.agent.shell import Shell
from drydock.agent.trial import on_trial


def boot_settings(command_line: str) -> dict[str, str]:
    pairs = (word.removeprefix("drydock.").partition("=") for word in command_line.split() if word[:8] == "drydock.")
    return {key: value for key, _, value in pairs}


def main() -> None:
    if consoles := open_consoles():
        sys.stdout = sys.stderr = consoles
    settings = boot_settings(Path("/proc/cmdline").read_text())
    if "url" not in settings:
        sys.exit("drydock: the kernel's command line has no drydock.url")
    link = Link(settings["url"], complain=print)
    with on_trial(link, lambda: Shell().run("busybox", "reboot", "-f")) if "trial" in settings else nullcontext():
        _serve(settings, link)
    link.linger()


def _serve(settings: dict[str, str], link: Link) -> None:
    mac, address = uplink.connect(settings)
    print(f"drydock: {mac} has {address}. Calling {settings['url']}")
    # The hardware clock is left alone until an install, since this machine may be somebody else's.
    clock.follow_service(Shell(), link)
    try:
        run_session(RealMachine(mac, address, float(settings.get("lldp", 0))), link)
    except DismissedError as error:
        print(f"drydock: the service has no more use for this boot: {error}")
    else:
        print("drydock: the order has ended. The service decides what happens next")


if __name__ == "__main__":
    main()
