"""`drydock node console`."""

import codecs
import queue
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from uuid import uuid4

import click

from drydock.cli.connection import with_client
from drydock.cli.nodes.outages import patiently
from drydock.cli.output import is_terminal
from drydock.cli.progress import printable
from drydock.client import ClientError, DrydockClient
from drydock.client.shapes import Json
from drydock.objects.console.text import harmless, lines_of
from drydock.objects.errors import DrydockError

_DETACH_KEY = "\x1d"
_BUSY_SECONDS, _IDLE_SECONDS = 0.05, 0.3
_QUIET_SECONDS = 2.0
_KEYS_AT_ONCE = 1024


@click.command()
@click.argument("name")
@click.option("--read-only", is_flag=True, help="Watch until Ctrl-C, and send no input.")
@click.option("--recorded", is_flag=True, help="Print what has been recorded, and do not attach.")
@with_client
def console(client: DrydockClient, name: str, read_only: bool, recorded: bool) -> None:
    """Attach to a node's serial console. Ctrl-] detaches.

    Input from a pipe is typed, and the command ends once that has ended and the console has been quiet for 2 s.
    """
    if recorded:
        if text := client.get_console(name)["text"]:
            click.echo("\n".join(lines_of(text)))
        else:
            click.echo(printable(f"Nothing has been recorded of {name}."), err=True)
        return
    viewer = _Viewer(client, name)
    try:
        viewer.await_opening()
        is_keyboard = sys.stdin.isatty() and not read_only
        _say(f"Attached to the console of {name}." + (" Ctrl-] detaches." if is_keyboard else ""))
        with _raw_keyboard() if is_keyboard else suppress(KeyboardInterrupt):
            viewer.run(queue.SimpleQueue() if read_only else _keys_from_stdin(), is_keyboard)
    finally:
        viewer.detach()


class _Viewer:
    """One attachment. It polls, and asks more often while text is coming or going."""

    def __init__(self, client: DrydockClient, name: str) -> None:
        self._client = client
        self._name = name
        self._id = uuid4().hex
        attached = client.attach_console(name, self._id)
        self._position = attached["position"]
        self._renewal_seconds = attached["lapses_in"] / 3
        self._renewed = self._last_active = time.monotonic()
        self._is_open = True

    def await_opening(self) -> None:
        while (view := patiently(self._look))["state"] != "open":
            if view["state"] == "unavailable":
                raise DrydockError(printable(f"the console of {self._name} cannot be had: {view['reason']}"))
            time.sleep(_BUSY_SECONDS * 2)
        self._last_active = time.monotonic()

    def run(self, keys: queue.SimpleQueue[str | None], is_keyboard: bool) -> None:
        has_ended = False
        while not (has_ended and time.monotonic() > self._last_active + _QUIET_SECONDS):
            self._show(patiently(self._look, partial(_pause, keys if is_keyboard else None)))
            is_busy = time.monotonic() < self._last_active + _QUIET_SECONDS
            try:
                typed = keys.get(timeout=_BUSY_SECONDS if is_busy else _IDLE_SECONDS)
            except queue.Empty:
                continue
            if typed is None:
                has_ended = True
            elif not is_keyboard:
                self._type(typed.replace("\r\n", "\r").replace("\n", "\r"))
            else:
                text, detaches, _ = typed.partition(_DETACH_KEY)
                try:
                    self._type(text)
                except ClientError as error:
                    _say(f"Not sent: {error}")
                if detaches:
                    return

    def detach(self) -> None:
        with suppress(ClientError):  # It lapses by itself.
            self._client.detach_console(self._name, self._id)

    def _look(self) -> Json:
        if time.monotonic() > self._renewed + self._renewal_seconds:
            self._client.attach_console(self._name, self._id)
            self._renewed = time.monotonic()
        return self._client.get_console(self._name, self._position)

    def _show(self, view: Json) -> None:
        if text := harmless(view["text"]):
            # In a file, these two would be left to act on whatever terminal shows it later.
            click.echo(text if is_terminal() else text.replace("\r", "").replace("\b", ""), nl=False)
            self._last_active = time.monotonic()
        self._position, was_open, self._is_open = view["position"], self._is_open, view["state"] == "open"
        if self._is_open != was_open:
            _say("The console is back." if self._is_open else f"The console was lost: {view['reason'] or 'reopening'}")

    def _type(self, text: str) -> None:
        if text:
            self._client.write_console(self._name, text)
            self._last_active = time.monotonic()


def _say(text: str) -> None:
    click.echo(f"[{printable(text)}]", err=True)


def _pause(keys: queue.SimpleQueue[str | None] | None, seconds: float) -> None:
    """While the service is away, what is typed is dropped and not sent later. Detaching still works."""
    time.sleep(seconds)
    while keys is not None and not keys.empty():
        if _DETACH_KEY in (keys.get() or _DETACH_KEY):
            raise click.exceptions.Exit()


def _keys_from_stdin() -> queue.SimpleQueue[str | None]:
    """None marks the end of the input."""
    keys: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    # A thread that waits in the buffered stream would keep Python from closing it at exit.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)

    def read() -> None:
        with suppress(OSError, ValueError):
            for text in codecs.iterdecode(iter(partial(stream.read, _KEYS_AT_ONCE), b""), "utf-8", "replace"):
                keys.put(text)
        keys.put(None)

    threading.Thread(target=read, name="keyboard", daemon=True).start()
    return keys


@contextmanager
def _raw_keyboard() -> Iterator[None]:
    """Pass every key on, Ctrl-C included. Output is still processed, so a bare line feed starts a line."""
    descriptor = sys.stdin.fileno()
    before = termios.tcgetattr(descriptor)
    try:
        tty.setraw(descriptor, termios.TCSANOW)
        modes = termios.tcgetattr(descriptor)
        modes[tty.OFLAG] = before[tty.OFLAG]
        termios.tcsetattr(descriptor, termios.TCSANOW, modes)
        yield
    finally:
        termios.tcsetattr(descriptor, termios.TCSADRAIN, before)
        click.echo(err=True)
