"""Changes a file of the design that people also edit."""

import json
import os
import shutil
from pathlib import Path
from uuid import uuid4

from drydock.design.read.references import ANY_FILE, Resolver
from drydock.objects.errors import DrydockError


class EditedFile:
    """A text file as it was when it was read. What is not changed keeps every byte."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.content = self._read()
        self._encoding = json.detect_encoding(self.content)
        try:
            self.text = self.content.decode(self._encoding)
        except UnicodeError:
            raise DrydockError(f"{path} is not UTF-8 text") from None
        self.newline = "\r\n" if "\r\n" in self.text else "\n"

    def encoded(self, text: str) -> bytes:
        return text.encode(self._encoding)

    def with_more(self, documents: str) -> bytes:
        """Return the content with `documents` after it."""
        gap = "\n" if documents and self.text and not self.text.endswith(("\n", "\r")) else ""
        return self.encoded(self.text + (gap + documents).replace("\n", self.newline))

    def replace(self, content: bytes) -> None:
        """Write all of `content` or nothing, and not over an edit that was made meanwhile."""
        draft = self.path.with_name(f".{uuid4().hex}.tmp")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as stream:
                if self.path.exists():
                    shutil.copymode(self.path, draft)
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if self._read() != self.content:
                raise DrydockError(f"{self.path} was changed meanwhile, so it is left as it is: run the command again")
            draft.replace(self.path)
        except OSError as error:
            raise DrydockError(f"cannot write {self.path}: {error.strerror}") from error
        finally:
            if draft.exists():
                draft.unlink()

    def _read(self) -> bytes:
        return Resolver(ANY_FILE).read(self.path.as_uri()) if self.path.exists() else b""
