"""What runs in a service process. The fork server imports this once, so that a restart pays for no imports."""

import gc
import multiprocessing
import os
import threading
from importlib import metadata

from drydock.cli.serve import serve
from tests.chaos.mutations import MUTATIONS

for _group in ("oob", "node", "kubernetes", "cluster"):
    for _entry_point in metadata.entry_points(group=f"drydock.{_group}_drivers"):
        _entry_point.load()
for _module in ("psycopg2", "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"):
    __import__(_module)


def run(arguments, log_path, mutation):
    gc.freeze()  # A collection would copy every page that the fork shares.
    with log_path.open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    threading.Thread(target=_end_with_the_model, daemon=True).start()
    if mutation:
        MUTATIONS[mutation].take_out()
    serve(arguments)


def _end_with_the_model():
    multiprocessing.parent_process().join()
    os._exit(1)
