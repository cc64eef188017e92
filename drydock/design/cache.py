"""Designs by reference and by digest. Each distinct content is compiled once."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from cachetools import LRUCache, cached

from drydock.design.compile.compiler import Design, compile_design
from drydock.design.compile.snapshot import as_yaml, freeze, thaw
from drydock.design.read.references import DesignFile, Resolver
from drydock.net.limits import time_limit
from drydock.objects.site import Site

UPLOAD_PREFIX = "drydock://designs/"
# Each cache holds this many nodes in all, so a few large sites or many small ones.
_CACHED_NODES = 30_000
_COST_OF_A_SITE = 300
_COMPILE_SECONDS = 300


class StoredDesigns(Protocol):
    """The part of the store that keeps designs by digest."""

    def content(self, digest: str) -> bytes: ...

    def upload(self, digest: str, content: bytes) -> None: ...


@dataclass(frozen=True, slots=True)
class LoadedDesign:
    """A compiled design, with its snapshot and the digest of that."""

    design: Design
    digest: str
    snapshot: bytes = field(repr=False)


class DesignCache:
    """Loads designs by reference or by digest, and keeps the recent ones compiled."""

    def __init__(self, resolver: Resolver, stored: StoredDesigns) -> None:
        self._resolver = resolver
        self._stored = stored
        self._sites_lock = threading.Condition()
        self._sites: LRUCache[str, Site] = LRUCache(_CACHED_NODES, _cost)
        self._site = cached(self._sites, str, condition=self._sites_lock)(lambda digest: thaw(stored.content(digest)))
        compiled: LRUCache[str, LoadedDesign] = LRUCache(_CACHED_NODES, lambda loaded: _cost(loaded.design.site))
        self._compile = cached(compiled, _digest_of_files, condition=threading.Condition())(_compile)

    def load(self, reference: str) -> LoadedDesign:
        """Fetch what `reference` points at now."""
        if reference.startswith(UPLOAD_PREFIX):
            files = [DesignFile(reference, self._stored.content(reference.removeprefix(UPLOAD_PREFIX)))]
        else:
            files = self._resolver.design_files(reference)
        with time_limit(_COMPILE_SECONDS):
            loaded = self._compile(files)
        if not loaded.design.errors:
            with self._sites_lock:
                self._sites[loaded.digest] = loaded.design.site
        return loaded

    def load_valid(self, reference: str) -> LoadedDesign:
        loaded = self.load(reference)
        if loaded.design.errors:
            raise loaded.design.invalid()
        return loaded

    def site(self, digest: str) -> Site:
        """Return a design that a task has pinned."""
        return self._site(digest)

    def upload(self, design: Design) -> str:
        """Store the design's own documents, and return a reference to them."""
        content = as_yaml(design.documents, design.secrets)
        digest = hashlib.sha256(content).hexdigest()
        self._stored.upload(digest, content)
        return UPLOAD_PREFIX + digest


def _compile(files: Sequence[DesignFile]) -> LoadedDesign:
    design = compile_design(files)
    snapshot = freeze(design.documents, design.secrets)
    return LoadedDesign(design, hashlib.sha256(snapshot).hexdigest(), snapshot)


def _digest_of_files(files: Sequence[DesignFile]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(f"{file.name!a} {len(file.content)}\n".encode())
        digest.update(file.content)
    return digest.hexdigest()


def _cost(site: Site) -> int:
    return min(len(site.nodes) + _COST_OF_A_SITE, _CACHED_NODES // 2)
