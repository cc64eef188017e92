"""Runs `drydock`, and again at once whenever it is killed."""

import os
import signal
from importlib.metadata import entry_points

import drydock.cli.serve  # noqa: F401
from drydock.cli.main import main

_GROUPS = ("actions", "node_drivers", "oob_drivers", "kubernetes_drivers", "cluster_drivers")


def serve_again_and_again():
    """It forks for each life, so that dozens of restarts do not each pay for Python's imports."""
    for entry in (one for group in _GROUPS for one in entry_points(group=f"drydock.{group}")):
        entry.load()
    # SIGTERM is taken only here, so that it always goes to a child that exists.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGCHLD})
    while child := os.fork():
        if signal.sigwait({signal.SIGTERM, signal.SIGCHLD}) == signal.SIGTERM:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            raise SystemExit
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            raise SystemExit("the service ended by itself")
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    main()
