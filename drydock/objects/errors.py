"""Errors whose text is meant for an operator and never holds a secret."""


class DrydockError(Exception):
    """A fault that trying again will not cure. Raised from a step, it fails the step."""


class TransientError(DrydockError):
    """A fault that may pass. Raised from a step, it makes the step run again later."""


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
