"""Picks one site's files out of a repository laid out as `global/`, `type/<type>/` and `site/<name>/`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from drydock.design.limits import Budget
from drydock.design.read.references import DesignFile
from drydock.design.read.yaml_reader import YamlError, read_stream
from drydock.design.suggestions import did_you_mean
from drydock.objects.errors import DrydockError

_DEFINITION_SCHEMA = "pegleg/SiteDefinition/v1"


def files_of_site(files: Sequence[DesignFile], site: str | None) -> Sequence[DesignFile]:
    """Return the files that make up `site`. Files that are no repository are one site, and come back whole."""
    definitions = _definitions(files)
    if site is None and not definitions:
        return files
    if not definitions:
        raise DrydockError(f"--site {site} needs a repository with site/{site}/site-definition.yaml, and this is none")
    names = ", ".join(definitions)
    if site is None and len(definitions) > 1:
        raise DrydockError(f"the repository holds several sites ({names}): choose one with --site")
    site = site or next(iter(definitions))
    if site not in definitions:
        raise DrydockError(f"the repository has no site {site!r}, only {names}{did_you_mean(site, definitions)}")
    own = PurePosixPath(definitions[site].name).parent
    root, data = own.parent.parent, _data_of(definitions[site])
    # Pegleg takes the same three folders from each repository (directories_for in pegleg/engine/util/files.py).
    roots = dict.fromkeys([root, *(root.parent / name for name in _other_repositories(data) if name)])
    folders = [one / part for part in ("global", f"type/{data['site_type']}", f"site/{site}") for one in roots]
    return [file for folder in folders for file in files if PurePosixPath(file.name).is_relative_to(folder)]


def _definitions(files: Sequence[DesignFile]) -> dict[str, DesignFile]:
    found: dict[str, DesignFile] = {}
    # The shallowest wins: a repository may keep copies of sites among its tools and tests.
    for file in sorted(files, key=lambda file: (file.name.count("/"), file.name)):
        path = PurePosixPath(file.name)
        if path.stem == "site-definition" and path.parent.parent.name == "site":
            found.setdefault(path.parent.name, file)
    return found


def _data_of(definition: DesignFile) -> Mapping[str, object]:
    try:
        for document in read_stream(definition.content, Budget()):
            decisive = (repeat.fault for repeat in document.repeats if ("data", "site_type") in repeat.places)
            for fault in (*document.faults, *decisive):
                raise fault
            match document.value:
                case {"schema": schema, "data": {"site_type": str()} as data} if schema == _DEFINITION_SCHEMA:
                    return dict(data)
    except YamlError as error:
        raise DrydockError(f"{definition.name}:{error.line}: {error}") from error
    raise DrydockError(f"{definition.name} needs a {_DEFINITION_SCHEMA} document with data.site_type")


def _other_repositories(data: Mapping[str, object]) -> Iterator[str]:
    """Yield the names that a checkout of each may have: its key in the definition, and the end of its URL."""
    repositories = data.get("repositories")
    for key, repository in repositories.items() if isinstance(repositories, dict) else ():
        yield key
        match repository:
            case {"url": str(url)}:
                yield PurePosixPath(url).name.removesuffix(".git")
