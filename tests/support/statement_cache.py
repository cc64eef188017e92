"""Compiles each SQL statement once for the whole run. Doing so for each test's engine takes a tenth of its CPU."""

import sqlalchemy as sa


class _ByDialectName(dict):
    """SQLAlchemy's keys begin with the engine's own dialect object."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


def pytest_configure():
    cache = _ByDialectName()
    sa.event.listen(sa.Engine, "engine_connect", lambda connection: connection.execution_options(compiled_cache=cache))
