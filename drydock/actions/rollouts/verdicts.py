"""Judges the groups of a rollout by their success criteria. Pure."""

from collections.abc import Collection, Mapping, Sequence

from drydock.objects.site import Site
from drydock.objects.strategies import Group
from drydock.objects.tasks import ResultStatus


def failed_groups(
    groups: Sequence[Group], site: Site, results: Mapping[str, ResultStatus], deployed: Collection[str]
) -> dict[str, str]:
    """Return why each group has failed, of those for which that is settled. `groups` are in order.

    A member that the task did not select counts as a success if it is deployed, and otherwise not at all.
    """
    failed: dict[str, str] = {}
    for group in groups:
        if cause := next((name for name in group.depends_on if name in failed), None):
            failed[group.name] = f"it depends on group {cause}, which failed"
            continue
        members = group.members(site.nodes.values())
        own = [results.get(name, ResultStatus.SUCCESS) for name in members if name in results or name in deployed]
        if ResultStatus.INCOMPLETE not in own:
            succeeded = own.count(ResultStatus.SUCCESS)
            if unmet := group.success_criteria.unmet(succeeded, len(own) - succeeded):
                failed[group.name] = unmet
    return failed
