"""Reads where a ramdisk says that it can be logged in to."""

import ipaddress
import re
from contextlib import suppress

from drydock.drivers.steps import StepContext
from drydock.objects.effects import Say
from drydock.objects.machines import Login
from drydock.objects.progress import Namespace

TOLD_OF_SSH = Namespace("netboot").key("told_of_ssh", False)
# A machine wrote this, and people paste it into a shell. An Ed25519 key is 51 bytes, so its base64 has no padding.
_KNOWN_HOST = re.compile(r"([0-9a-f.:]+) (ssh-ed25519 [A-Za-z0-9+/]{68})")


def login_of(context: StepContext) -> Login | None:
    if found := _KNOWN_HOST.fullmatch(context.inbox.get("ssh", {}).get("message", "")):
        with suppress(ValueError):
            return Login(address=str(ipaddress.ip_address(found[1])), host_key=found[2])
    return None


def about_ssh(context: StepContext) -> list[Say]:
    login = None if TOLD_OF_SSH.of(context) else login_of(context)
    return [Say(f"The ramdisk is open: {login}.")] if login else []
