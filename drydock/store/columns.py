"""The kinds of column that the tables share."""

from typing import Any

import sqlalchemy as sa


class Text(sa.TypeDecorator[str]):
    """Text from anywhere: PostgreSQL refuses NUL, and neither database takes a lone surrogate."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        if value is None:
            return None
        return value.replace("\0", "\ufffd").encode(errors="replace").decode()


# SQLite numbers rows by itself only in a column of exactly the type INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Json = sa.JSON(none_as_null=True)


def required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)
