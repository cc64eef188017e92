"""Validation rules that look across documents."""

from collections.abc import Sequence

from drydock.design.rules.uniqueness import check_uniqueness
from drydock.objects.documents import Document
from drydock.objects.findings import Finding
from drydock.objects.site import Site


def check(site: Site, documents: Sequence[Document]) -> list[Finding]:
    return list(check_uniqueness(site, documents))
