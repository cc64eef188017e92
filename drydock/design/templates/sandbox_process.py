"""The far side of sandbox.py: one JSON request a line, one reply a line, until its input closes.

It imports nothing from Drydock, so that it starts quickly. No error quotes a template, which may hold a secret.
"""

import json
import re
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jinja2 import Template, TemplateSyntaxError, Undefined, UndefinedError
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment

_undefined_names: dict[str, None] = {}


class _OutputTooLongError(Exception):
    """A job's output is over the size limit."""


class _NotedUndefined(Undefined):
    """An undefined name that renders as nothing, as existing templates expect, and is recorded when it does."""

    __slots__ = ()

    def __str__(self) -> str:
        self._note()
        return ""

    def __iter__(self) -> Any:
        self._note()
        return iter(())

    def _note(self) -> None:
        if self._undefined_exception is SecurityError:
            self._fail_with_undefined_error()
        # `{{ a if b }}` yields an undefined value with no name, on purpose.
        if self._undefined_name is not None:
            _undefined_names[str(self._undefined_name)] = None


_JINJA = ImmutableSandboxedEnvironment(undefined=_NotedUndefined)


@lru_cache(maxsize=64)
def _compiled(text: str) -> Template:
    return _JINJA.from_string(text)


def _check_syntax(_limit: int, text: str) -> None:
    _compiled(text)


def _render(limit: int, text: str, variables: dict[str, object]) -> tuple[str, list[str]]:
    _undefined_names.clear()
    pieces, length = [], 0
    for piece in _compiled(text).generate(variables):
        length += len(piece)
        if length > limit:
            raise _OutputTooLongError
        pieces.append(piece)
    output = "".join(pieces)
    output.encode()  # A string literal can spell half a surrogate pair, which no file can hold.
    return output, list(_undefined_names)


def _replace(limit: int, pattern: str, replacement: str, texts: list[str]) -> list[str]:
    replaced = [re.sub(pattern, lambda _: replacement, text) for text in texts]
    if sum(map(len, replaced)) > limit:
        raise _OutputTooLongError
    return replaced


def _extract(_limit: int, pattern: str, group: int, text: str) -> str | None:
    match = re.search(pattern, text)
    return match.group(group) if match else None


_JOBS: dict[str, Callable[..., object]] = {
    "check_syntax": _check_syntax,
    "render": _render,
    "replace": _replace,
    "extract": _extract,
}


def _answer(line: bytes) -> str:
    reply: dict[str, object]
    try:
        request = json.loads(line)
        # The signal's default action ends the process, also in the middle of a call into C.
        signal.setitimer(signal.ITIMER_PROF, request["seconds"])
        return json.dumps({"result": _JOBS[request["job"]](request["characters"], **request["arguments"])})
    except MemoryError:
        reply = {"limit": "memory"}
    except _OutputTooLongError:
        reply = {"limit": "output"}
    except TemplateSyntaxError as error:
        reply = {"error": f"line {error.lineno} of the template: {error.message}"}
    except (UndefinedError, SecurityError, ArithmeticError, IndexError, TypeError, re.error) as error:
        reply = {"error": str(error)[:200]}
    except Exception as error:  # noqa: BLE001 - a template is a program, and can raise anything
        reply = {"error": f"it raised {type(error).__name__}"}
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return json.dumps(reply)


def _serve(memory_bytes: int) -> None:
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with suppress(ValueError):  # A lower limit is already in force.
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    for line in sys.stdin.buffer:
        print(_answer(line), flush=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
