"""Run by alembic, inside the transaction that `drydock.store.schema` hands it."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
