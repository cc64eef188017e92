"""The command behind `make chaos`."""

import functools
import itertools
import random
import signal
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click

from tests.chaos.events import History
from tests.chaos.generator import Size, generate
from tests.chaos.mutations import MUTATIONS
from tests.chaos.report import Tally, describe_failure
from tests.chaos.runner import open_runner
from tests.chaos.shrinker import shrink
from tests.chaos.teeth import missed_mutations

DATABASES = ("sqlite", "postgresql")
_HISTORIES_PER_MUTATION = 40


@click.command(context_settings={"show_default": True})
@click.option("--events", default=10_000, help="Start no more histories once this many events have taken effect.")
@click.option("--histories", type=click.IntRange(1), help="Play at most this many.")
@click.option("--seed", type=int, help="That of the first history. The others count up from it. [default: random]")
@click.option("--database", type=click.Choice(DATABASES), help="[default: SQLite for even seeds, PostgreSQL for odd]")
@click.option("--jobs", default=4, type=click.IntRange(1), help="Histories at once.")
@click.option("--lanes", default=Size.lanes, type=click.IntRange(1), help="Groups of three nodes in each site.")
@click.option("--length", default=Size.events_per_lane, type=click.IntRange(1), help="Events in each lane.")
@click.option("--lag", default=Size.longest_lag, type=click.FloatRange(0.1), help="The slowest BMC's lag in seconds.")
@click.option("--plain", is_flag=True, help="Use machines that follow the standard, and no mix of makers.")
@click.option("--shrink-seconds", default=300, help="How long to look for a shorter history after a failure.")
@click.option("--keep-going", is_flag=True, help="Go on after a failure.")
@click.option("--replay", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A saved history.")
@click.option("--without", type=click.Choice(sorted(MUTATIONS)), help="Take this fix out of the service.")
@click.option("--teeth", is_flag=True, help="Take each fix out in turn, or that of --without, and require a failure.")
def main(histories, seed, database, jobs, lanes, length, lag, plain, replay, without, teeth, **limits):
    """Play random histories against the service, and check the README's three promises after each."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # PostgreSQL would otherwise outlive the run.
    if replay:
        saved = History.load(replay)
        saved = replace(saved, without=without or saved.without, is_plain=plain or saved.is_plain)
        database, plays = saved.database, [saved] * (histories or 1)
    else:
        seeds = itertools.count(random.randrange(10**9) if seed is None else seed)
        seeds = itertools.islice(seeds, histories or (_HISTORIES_PER_MUTATION if teeth else None))
        generated = (generate(one, database or DATABASES[one % 2], Size(lanes, length, lag)) for one in seeds)
        plays = (replace(history, without=without, is_plain=plain) for history in generated)
    with open_runner(jobs, database != "sqlite") as runner:
        if not teeth:
            _search(runner, plays, **limits)
        elif missed := missed_mutations(runner, [without] if without else MUTATIONS, plays):
            raise click.ClickException(f"the model found no fault without these fixes: {', '.join(missed)}")


def _search(runner, histories, events, keep_going, shrink_seconds):
    tally, failures, began = Tally(), [], time.monotonic()

    def is_enough():
        return tally.events >= events or (bool(failures) and not keep_going)

    for result in runner.results(histories, is_enough):
        tally.add(result)
        verdict = ", ".join(sorted({violation.rule for violation in result.violations})) or "no violation"
        click.echo(f"Seed {result.history.seed}: {verdict} ({tally.events} events so far)")
        if result.violations:
            failures.append(result)
            click.echo(f"  Saved as {_save(result, f'{len(failures)}-seed-{result.history.seed}')}")
    click.echo(f"{tally}\n{len(failures)} histories broke a promise, in {time.monotonic() - began:.0f} s.")
    if failures:
        _explain(failures[0], runner, shrink_seconds)
        raise SystemExit(1)


def _explain(failure, runner, shrink_seconds):
    shortest = shrink(failure, lambda tries: list(runner.results(tries)), runner.jobs, shrink_seconds)
    click.echo(f"\n{describe_failure(shortest)}\n\nTo play this again, pass --replay {_save(shortest, 'shortest')}")


def _save(result, name):
    """Return the history's path. Beside it go the description of the failure and the service's log."""
    path = _failure_directory() / f"{name}.json"
    result.history.save(path)
    path.with_suffix(".txt").write_text(describe_failure(result))
    path.with_suffix(".log").write_text(result.service_log)
    return path


@functools.cache
def _failure_directory():
    return Path(tempfile.mkdtemp(prefix="drydock-chaos-failures-"))


main()
