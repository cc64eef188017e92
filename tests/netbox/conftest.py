"""A real NetBox on loopback, with a PostgreSQL and a Redis of its own. `make test-netbox` installs it."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psycopg2
import pytest

from tests.support.postgres import Postgres
from tests.support.programs import accepts, free_port, running
from tests.support.tool_environments import ROOT

SEED = Path(__file__).with_name("seed.py")
# NetBox's 300 migrations take many minutes. This makes the tables straight from its models, and seed.py adds the
# one trigger that these tests need.
SETTINGS = """\
from netbox.settings import *

MIGRATION_MODULES = {app.rpartition(".")[2]: None for app in INSTALLED_APPS}
"""


@dataclass
class NetBox:
    url: str
    tokens: dict
    """`v1` and `v2` may read. `writer` may do anything, and `blind` nothing."""


@pytest.fixture(scope="session")
def netbox(tmp_path_factory):
    programs, home = ROOT / "netbox" / "bin", tmp_path_factory.mktemp("netbox")
    if not programs.is_dir():
        pytest.skip("needs NetBox: run make test-netbox")
    environment = os.environ | {"NETBOX_ROOT": str(home), "DJANGO_SETTINGS_MODULE": "quick", "PYTHONPATH": str(home)}
    port, redis_port = free_port(), free_port()

    def manage(*arguments):
        done = subprocess.run([programs / "netbox", *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]

    with ExitStack() as stack:
        database = stack.enter_context(Postgres()).new_database()
        redis = [programs / "redis-server", "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
        stack.enter_context(running(redis, home, lambda: accepts(redis_port)))
        configure(home, database, redis_port)
        manage("migrate", "--run-syncdb", "--skip-checks")
        manage("shell", "--no-imports", "--command", f"import runpy; runpy.run_path({str(SEED)!r})")
        server = [programs / "netbox", "runserver", f"127.0.0.1:{port}", "--noreload", "--skip-checks"]
        stack.enter_context(running(server, home, lambda: accepts(port), env=environment))
        yield NetBox(f"http://127.0.0.1:{port}", json.loads((home / "tokens.json").read_text()))


def configure(home, database, redis_port):
    connection = psycopg2.connect(database)
    with connection, connection.cursor() as cursor:
        cursor.execute("CREATE EXTENSION ltree")
        cursor.execute("CREATE COLLATION natural_sort (provider=icu, locale='und-u-kn-true')")
    where = {"HOST": "127.0.0.1", "PORT": connection.info.port, "USER": "drydock", "NAME": connection.info.dbname}
    connection.close()
    redis = {"HOST": "127.0.0.1", "PORT": redis_port}
    settings = {
        "ALLOWED_HOSTS": ["127.0.0.1"],
        "DATABASES": {"default": where},
        "REDIS": {"tasks": redis | {"DATABASE": 0}, "caching": redis | {"DATABASE": 1}},
        "SECRET_KEY": secrets.token_hex(32),
        "API_TOKEN_PEPPERS": {1: secrets.token_hex(32)},
        "MAX_PAGE_SIZE": 2,  # So that every list has several pages.
        "ISOLATED_DEPLOYMENT": True,  # These two keep it from calling its makers.
        "CENSUS_REPORTING_ENABLED": False,
    }
    (home / "conf").mkdir()
    (home / "conf" / "configuration.py").write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
    (home / "quick.py").write_text(SETTINGS)
