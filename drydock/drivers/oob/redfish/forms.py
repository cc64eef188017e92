"""Tries the forms of a request in turn, and remembers which one a BMC took."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from drydock.drivers.oob.redfish.replies import RefusedError, UnexplainedError

Form = TypeVar("Form", bound=Hashable)

_UNEXPLAINED_TRIES = 3
_REFUSALS_QUOTED = 3


class Forms:
    """What one BMC has shown of the forms that it accepts. It is only a shortcut, so it is not stored."""

    def __init__(self) -> None:
        self._accepted: dict[Hashable, Hashable] = {}
        self._unexplained: Counter[Hashable] = Counter()

    def in_order(self, subject: Hashable, forms: Sequence[Form]) -> list[Form]:
        return sorted(forms, key=lambda form: form != self._accepted.get(subject))

    def remember(self, subject: Hashable, form: Hashable) -> None:
        self._accepted[subject] = form

    def first_accepted(self, subject: Hashable, forms: Sequence[Form], send: Callable[[Form], object]) -> Form:
        """Call `send` with each form until one is not refused. `subject` names the kind of request.

        A fault that may pass ends the round, so that a busy moment never leads to a worse form. Only a form that
        keeps drawing an unexplained error is passed over.
        """
        refusals: list[RefusedError | UnexplainedError] = []
        for form in self.in_order(subject, forms):
            try:
                send(form)
            except RefusedError as error:
                refusals.append(error)
            except UnexplainedError as error:
                self._unexplained[subject, form] += 1
                if self._unexplained[subject, form] < _UNEXPLAINED_TRIES:
                    raise
                refusals.append(error)
            else:
                self._unexplained.pop((subject, form), None)
                if _are_final(refusals):
                    self.remember(subject, form)
                return form
        said = list(dict.fromkeys(part for error in refusals for part in str(error).split(" | ")))
        raise (RefusedError if _are_final(refusals) else UnexplainedError)(" | ".join(said[:_REFUSALS_QUOTED]))


def _are_final(refusals: Sequence[Exception]) -> bool:
    return all(isinstance(error, RefusedError) for error in refusals)
