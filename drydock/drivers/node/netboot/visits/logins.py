"""Reads where a ramdisk says that it can be logged in to."""

from drydock.drivers.steps import StepContext
from drydock.objects.effects import Say
from drydock.objects.machines import Login
from drydock.objects.progress import Namespace

TOLD_OF_SSH = Namespace("netboot").key("told_of_ssh", False)


def login_of(context: StepContext) -> Login | None:
    return Login.of(context.inbox.get("ssh", {}).get("message", ""))


def about_ssh(context: StepContext) -> list[Say]:
    login = None if TOLD_OF_SSH.of(context) else login_of(context)
    return [Say(f"The ramdisk is open: {login}.")] if login else []
