"""A package list has a location, or packages with valid names and versions."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, Scope
from drydock.design.templates.assets import package_fault
from drydock.objects.documents import DocumentId


def check(scope: Scope) -> Iterator[Fault]:
    for name, action in scope.site.boot_actions.items():
        identity = DocumentId("BootAction", name)
        for position, asset in enumerate(action.assets):
            if asset.type != "pkg_list" or asset.location:
                continue
            if not asset.data:
                yield Fault(identity, ("assets", position), "the package list has neither packages nor a location")
            elif not isinstance(asset.data, dict):
                yield Fault(identity, ("assets", position, "data"), "it must map each package to a version or to null")
            else:
                for package, version in asset.data.items():
                    if problem := package_fault(package, version):
                        yield Fault(identity, ("assets", position, "data", package), problem)


RULE = Rule("DD4002", "Bootaction pkg_list Validation", "Map each package to a version, or to null for any.", check)
