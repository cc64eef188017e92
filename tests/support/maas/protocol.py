"""Routes, parameters and refusals, as MAAS has them."""

import re
from collections import defaultdict

ROUTES = defaultdict(dict)
"""Handlers by path pattern, then by method and operation."""


class RefusalError(Exception):
    def __init__(self, status, body="", headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


def route(method, path, op=None):
    def register(handler):
        ROUTES[re.compile(path.replace("{}", "([^/]+)"))][method, op] = handler
        return handler

    return register


def require(holds, field, message="Enter a valid value."):
    if not holds:
        raise RefusalError(400, {field: [message]})


def found(table, key, kind):
    value = table.get(int(key) if str(key).isdecimal() and key not in table else key)
    if value is None:
        raise RefusalError(404, f"No {kind} matches the given query.")
    return value


def chosen(table, key, field):
    """The object that a parameter names by its id."""
    value = table.get(int(key)) if str(key).isdecimal() else None
    require(value is not None, field, "Select a valid choice. That choice is not one of the available choices.")
    return value


class Params(dict):
    """Each name's last value."""

    def __init__(self, pairs):
        super().__init__(pairs)
        self.pairs = pairs

    def all(self, name):
        return [value for key, value in self.pairs if key == name]

    def flag(self, name, default=False):
        """`0` is true, as it is to MAAS."""
        return self[name] not in ("false", "False", "") if name in self else default

    def words(self, name):
        return " ".join(self.all(name)).replace(",", " ").split()
