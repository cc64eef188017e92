"""/ui/: the web page's files. They hold no data, so anybody may have them; the page then calls the API with a token."""

import hashlib
from importlib import resources
from pathlib import PurePath

import falcon

from drydock.api.access import OPEN, needs
from drydock.objects.errors import NotFoundError

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With these two the browser itself refuses to turn a string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class Files:
    def __init__(self) -> None:
        found = (resources.files("drydock.api") / "ui").iterdir()
        self._files = {file.name: file.read_bytes() for file in found if PurePath(file.name).suffix in _MEDIA_TYPES}

    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response, file: str = "index.html") -> None:
        # The page's links are relative, so that it works under a proxy's prefix. They need the slash.
        if request.env["PATH_INFO"] == "/ui":
            raise falcon.HTTPMovedPermanently("ui/")
        if file not in self._files:
            raise NotFoundError("The web page has no such file")
        response.set_headers(_HEADERS)
        response.etag = tag = hashlib.sha256(self._files[file]).hexdigest()
        if tag in (request.if_none_match or ()):
            response.status = 304
        else:
            response.content_type = f"{_MEDIA_TYPES[PurePath(file).suffix]}; charset=utf-8"
            response.data = self._files[file]
