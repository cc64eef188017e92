"""Shows that the model can fail: with any one fix taken out of the service, it must find the fault again."""

import click

from tests.chaos.mutations import MUTATIONS


def missed_mutations(runner, names, new_histories):
    """Return the names of those that no history of `new_histories()` exposed."""
    return [name for name in names if not _is_found(runner, name, new_histories())]


def _is_found(runner, name, histories):
    rule, found, played = MUTATIONS[name].rule, [], 0
    results = runner.results(histories, name, lambda: bool(found))
    for result in results:
        played += 1
        found += [(result.history.seed, one) for one in result.violations if one.rule == rule]
    if found:
        seeds = {seed for seed, _ in found}
        click.echo(f"Without {name}: found in {len(seeds)} of {played} histories. Seed {found[0][0]}, {found[0][1]}")
    else:
        click.echo(f"Without {name}: NOT FOUND. None of {played} histories broke the rule {rule}.")
    return bool(found)
