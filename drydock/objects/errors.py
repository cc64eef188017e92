"""Errors whose text is meant for an operator and never holds a secret."""


class DrydockError(Exception):
    """A fault that trying again will not cure. Raised from a step, it fails the step."""


class TransientError(DrydockError):
    """A fault that may pass. Raised from a step, it makes the step run again later."""


class BusyError(TransientError):
    """The far end is alive and says "not now". Raised from a step, it has the step tried again up to its deadline."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds that the far end asked us to wait, if it said."""


class PersonNeededError(TransientError):
    """Its text tells a person what to do. Raised from a step, it makes the step wait, up to its deadline."""


class PowerIsChangingError(TransientError):
    """An earlier power request is still under way. Raised from a step, it makes the step wait, up to its deadline."""


class ConfigurationError(DrydockError):
    """The service cannot start as configured."""


class NotFoundError(DrydockError):
    """What the caller named does not exist."""


class ConflictError(DrydockError):
    """The request does not fit the present state."""


class BadRequestError(DrydockError):
    """The caller's request is malformed."""


def reworded(error: DrydockError, message: str) -> DrydockError:
    """Return an error with another text, which is retried as `error` would be."""
    if isinstance(error, BusyError):
        return BusyError(message, error.retry_after)
    kinds = (PersonNeededError, PowerIsChangingError, TransientError)
    return next((kind for kind in kinds if isinstance(error, kind)), DrydockError)(message)
