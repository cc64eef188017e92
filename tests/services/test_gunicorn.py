import os
from pathlib import Path

import drydock
from tests.support.programs import accepts, program, running


def test_gunicorn_serves_the_api_beside_an_orchestrator(open_site, postgres):
    site = open_site(2, start=False, database_url=postgres.new_database())
    site.start(["orchestrator"])
    app = f"drydock.wsgi:create_app({', '.join(repr(str(file)) for file in site.config_files)})"
    command = [program("gunicorn"), f"--bind=127.0.0.1:{site.port}", "--workers=2", "--threads=4", "--preload", app]
    env = os.environ | {"HOME": str(site.directory), "PYTHONPATH": str(Path(drydock.__file__).parents[1])}
    with running(command, site.directory, lambda: accepts(site.port), 10, env=env):
        assert sorted(site.deploy()["result"]["successes"]) == ["n1", "n2"]
        assert site.request("GET", "/tasks", {"X-Auth-Token": None}).status_code == 401
