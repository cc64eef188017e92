"""Shows that the model can fail: with any one fix taken out of the service, it must find the fault again."""

from dataclasses import replace

import click

from tests.chaos.mutations import MUTATIONS


def missed_mutations(runner, names, histories):
    """Return the names of those that none of the histories exposed."""
    missed = list(names)
    # This is read lazily, so a mutation that has been found gets no further history.
    plays = (replace(history, without=name) for history in histories for name in names if name in missed)
    for result in runner.results(plays):
        name = result.history.without
        violation = next(filter(MUTATIONS[name].explains, result.violations), None)
        if violation and name in missed:
            missed.remove(name)
            click.echo(f"Without {name}, seed {result.history.seed} breaks {violation}")
    return missed
