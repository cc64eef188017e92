"""Each of the Region's repositories is one that apt or dnf can be given."""

import re
from collections.abc import Iterator

from drydock.design.compile.assembly import of_kind
from drydock.design.compile.rules.rule import Fault, Rule, Scope
from drydock.design.layout.whole_disk import image_device
from drydock.objects.documents import DocumentId, FieldPath, Region, Repository
from drydock.objects.findings import Level

_TAKE_NONE = {"ignition": "Ignition sets up no repositories", "talos": "Talos has no package manager"}


def check(scope: Scope) -> Iterator[Fault]:
    takes_rpm = any(image_device(node) and node.user_data_format == "cloud-init" for node in scope.site.nodes.values())
    left_out = [
        f"they are left out on {nodes}: {reason}"
        for user_data_format, reason in _TAKE_NONE.items()
        if (nodes := scope.nodes_with_format(user_data_format))
    ]
    for region_name, region in of_kind(scope.documents, Region).items():
        # An rpm repository that no node takes has a warning of its own.
        if any(takes_rpm or one.repo_type == "apt" for one in (region.repositories.model_extra or {}).values()):
            for detail in left_out:
                yield Fault(DocumentId("Region", region_name), ("repositories",), detail, Level.WARNING)
        for name, repository in (region.repositories.model_extra or {}).items():
            for field, detail in _faults(name, repository, takes_rpm):
                yield Fault(DocumentId("Region", region_name), ("repositories", name, *field), detail, Level.WARNING)


def _faults(name: str, repository: Repository, takes_rpm: bool) -> Iterator[tuple[FieldPath, str]]:
    if repository.repo_type == "rpm" and not takes_rpm:
        yield ("repo_type",), "the rpm repository is left out: only whole-disk images with cloud-init get one"
        return
    manager = "apt" if repository.repo_type == "apt" else "dnf"
    for key in ("distributions", "components", "subrepos") if manager == "dnf" else ():
        if getattr(repository, key):
            yield (key,), "only apt has these, so they are left out: give dnf the whole path in url"
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        yield (), "the netboot driver will refuse it: the name becomes a file's, so use letters, digits and '_.-'"
    if not repository.url:
        yield (), "it has no url, so prepare_site will fail"
    elif not re.match(r"[a-z][a-z0-9+.-]*:/|ppa:", repository.url):
        # The URL is not quoted, since it may hold a password.
        yield ("url",), f"{manager} will refuse it: it does not start with a scheme such as http://"
    elif repository.url.startswith("ppa:"):
        yield ("url",), "only MAAS understands ppa:, so give the archive's URL for the netboot driver"
    if repository.gpgkey and re.fullmatch(r"\w+://\S+|/\S+|(0x)?[0-9A-Fa-f ]{8,50}", repository.gpgkey.strip()):
        yield ("gpgkey",), f"{manager} will not trust the repository: keys are not fetched, so paste the armored key"


RULE = Rule("DD5021", "Package Repositories", "Give each repository its URL and its armored key.", check)
