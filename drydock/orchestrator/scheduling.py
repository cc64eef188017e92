"""Decides what a step's result means for the queue: whose turn comes first, and when a rollout has failed too often."""

from dataclasses import replace

from drydock.objects.tasks import Task
from drydock.objects.work import Charge, Continue, Settlement, Transition

_BUDGET_SPENT = "left untouched: the failure budget is spent"


def scheduled(settlement: Settlement) -> Settlement:
    """Return the settlement with these decisions made, so that the store has only to write them."""
    task = settlement.claim.task
    return Settlement(
        settlement.claim, _decided(task, settlement.transition), lambda why: _decided(task, settlement.if_refused(why))
    )


def _decided(task: Task, transition: Transition) -> Transition:
    run = transition.run
    if task.parent_id and run.failure is not None and task.run.failure is None:
        # A subtask counts as soon as it fails. If its clean-up came first, more nodes would start meanwhile.
        transition = replace(transition, charge=Charge(task.parent_id, _BUDGET_SPENT))
    if not isinstance(transition, Continue):
        return transition
    if run.history and run.history[-1].finished is not None:
        # Work is claimed oldest first. A node that is under way goes ahead of siblings that have not begun,
        # so that on a busy service installs start early and nodes finish one after another, not all at the end.
        return replace(transition, due=task.created - 1)
    # A wake-up cuts a wait short, but not the pause before a retry.
    return replace(transition, wakes_early=not run.failed_tries)
