"""Keeps secrets that were substituted into ordinary fields out of what is shown."""

from collections.abc import Collection
from typing import Any

from drydock.design.paths import quoted

MASK = "***"
SECRETS_SCHEMA = "drydock-metal/SubstitutedSecrets/v1"


def masked(shown: Any, secrets: Collection[str]) -> Any:
    """Return text, or JSON data, with each of `secrets` masked, also where a message quoted or shortened it."""
    spellings = {form for secret in secrets for form in (secret, secret.strip(), quoted(secret).rstrip(".")[1:-1])}
    return _masked(shown, sorted(filter(None, spellings), key=len, reverse=True)) if spellings else shown


def _masked(shown: Any, spellings: list[str]) -> Any:
    if isinstance(shown, dict):
        return {key: _masked(value, spellings) for key, value in shown.items()}
    if isinstance(shown, list):
        return [_masked(value, spellings) for value in shown]
    for spelling in spellings if isinstance(shown, str) else ():
        shown = shown.replace(spelling, MASK)
    return shown
