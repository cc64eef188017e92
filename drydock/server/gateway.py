"""Runs a WSGI app behind aiohttp. The event loop does all the waiting for callers, and workers run only the app."""

import asyncio
import sys
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import IO, Any, TypeVar
from urllib.parse import unquote

from aiohttp import web

from drydock.bodies import SENDS_FILES
from drydock.net.holding import HOLD, Hold
from drydock.server.request_body import RequestBody
from drydock.server.workers import Workers

T = TypeVar("T")
WsgiApp = Callable[[dict[str, Any], Any], Any]
_TLS_BLOCK_BYTES = 2**16


@dataclass(frozen=True, slots=True)
class _File:
    """`wsgi.file_wrapper`: a file to send from its present position, for the reply's Content-Length."""

    stream: IO[bytes]
    block_size: int = 0

    def close(self) -> None:
        self.stream.close()


@dataclass(frozen=True, slots=True)
class _Reply:
    status: int
    headers: list[tuple[str, str]]
    content: Iterable[bytes] | _File


class Gateway:
    """An aiohttp handler that answers each request with `app`. If it `holds`, it offers routes a `Hold`."""

    def __init__(self, app: WsgiApp, workers: Workers, holds: bool) -> None:
        self._holds = holds
        self._app = app
        self._workers = workers
        self._held: set[asyncio.Future[bool]] = set()
        """For each reply that is kept back: whether there was news."""

    def let_go(self) -> None:
        """Send the replies that are kept back, since the server is stopping."""
        for has_news in self._held:
            _settle(has_news, False)

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        with closing(RequestBody(request)) as body:
            environ = _environ(request, body)
            try:
                await body.receive_ahead()
            except (TimeoutError, ConnectionError) as error:
                return _unread(408 if isinstance(error, TimeoutError) else 400, error)
            # Only a GET can be put to the app twice.
            may_hold = self._holds and request.method == "GET"
            reply = await (self._once_there_is_news(request, environ) if may_hold else self._ask(environ))
        if isinstance(reply.content, list):
            return web.Response(status=reply.status, headers=reply.headers, body=b"".join(reply.content))
        response = web.StreamResponse(status=reply.status, headers=reply.headers)
        try:
            await response.prepare(request)
            if isinstance(reply.content, _File):
                await _send_file(request, response, reply.content.stream)
            else:
                pieces = iter(reply.content)
                while (piece := await self._in_a_worker(lambda: next(pieces, None))) is not None:
                    await response.write(piece)
        except (ConnectionError, TimeoutError):
            # The reply must not look whole.
            if request.transport:
                request.transport.abort()
        finally:
            # A generator may still be running in its worker, and is left to the collector.
            if isinstance(reply.content, _File):
                reply.content.close()
        return response

    async def _once_there_is_news(self, request: web.BaseRequest, environ: dict[str, Any]) -> _Reply:
        loop = asyncio.get_running_loop()
        has_news: asyncio.Future[bool] = loop.create_future()

        def wake() -> None:
            with suppress(RuntimeError):  # The loop may have closed, which is no fault of whoever has the news.
                loop.call_soon_threadsafe(_settle, has_news, True)

        with Hold(wake) as hold:
            reply = await self._ask(environ | {HOLD: hold})
            if not hold.seconds:
                return reply
            self._held.add(has_news)
            hold.callback(self._held.remove, has_news)
            hold.callback(loop.call_later(hold.seconds, _settle, has_news, False).cancel)
            if not await has_news or request.transport is None:
                return reply
        return await self._ask(environ)

    def _ask(self, environ: dict[str, Any]) -> asyncio.Future[_Reply]:
        return self._in_a_worker(lambda: self._reply_to(environ))

    def _in_a_worker(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._workers.submit(work))

    def _reply_to(self, environ: dict[str, Any]) -> _Reply:
        """Falcon starts its response before it returns."""
        started: list[tuple[str, list[tuple[str, str]]]] = []
        content = self._app(environ, lambda status, headers: started.append((status, headers)))
        status, headers = started[-1]
        return _Reply(int(status[:3]), [*headers, ("Server", "drydock")], content)


def _settle(has_news: asyncio.Future[bool], value: bool) -> None:
    if not has_news.done():
        has_news.set_result(value)


async def _send_file(request: web.BaseRequest, response: web.StreamResponse, stream: IO[bytes]) -> None:
    transport, left = request.transport, response.content_length or 0
    if transport is None or transport.is_closing():
        raise ConnectionResetError
    if request.secure:
        # The kernel cannot encrypt for Python's TLS. Small blocks keep a slow download's memory small.
        transport.set_write_buffer_limits(_TLS_BLOCK_BYTES)
        while left and (block := stream.read(min(left, _TLS_BLOCK_BYTES))):
            await response.write(block)
            await asyncio.sleep(0)  # A caller that keeps up would otherwise have the loop to itself.
            left -= len(block)
    elif left:
        left -= await asyncio.get_running_loop().sendfile(transport, stream, stream.tell(), left)
    if left:
        raise ConnectionAbortedError("the file has shrunk")


def _unread(status: int, error: OSError) -> web.Response:
    message = f"The request body could not be read: {str(error) or 'it took too long'}"
    response = web.json_response({"type": "error", "message": message, "retry": True}, status=status)
    response.force_close()
    return response


def _environ(request: web.BaseRequest, body: RequestBody) -> dict[str, Any]:
    host, port, *_ = request.get_extra_info("sockname") or ("", 0)
    path, query = request.rel_url.raw_path, request.rel_url.raw_query_string
    environ: dict[str, Any] = {
        "REQUEST_METHOD": request.method,
        "SCRIPT_NAME": "",
        # An encoded slash stays as it is, so that a name cannot lead to another route.
        "PATH_INFO": unquote(_as_latin(path).replace("%2F", "%252F").replace("%2f", "%252F"), "latin-1"),
        "QUERY_STRING": _as_latin(query),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "SERVER_PROTOCOL": f"HTTP/{request.version.major}.{request.version.minor}",
        "REMOTE_ADDR": request.remote or "",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": request.scheme,
        "wsgi.input": body,
        "wsgi.input_terminated": True,
        "wsgi.errors": sys.stderr,
        "wsgi.file_wrapper": _File,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
        SENDS_FILES: True,
    }
    for raw_name, raw_value in request.raw_headers:
        name, value = raw_name.decode("latin-1").upper(), raw_value.decode("latin-1")
        key = ("" if name in ("CONTENT-TYPE", "CONTENT-LENGTH") else "HTTP_") + name.replace("-", "_")
        environ[key] = f"{environ[key]}, {value}" if key in environ else value
    return environ


def _as_latin(text: str) -> str:
    """WSGI gives each byte as one character."""
    return text.encode(errors="surrogateescape").decode("latin-1")
