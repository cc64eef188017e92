"""Takes the whole surface of the `drydock` that is imported. As a script it saves it: see ../README.md."""

import itertools
import json
import sys
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

import falcon.testing
from click.testing import CliRunner

import drydock
from drydock.api.policy import list_rules
from drydock.cli.main import main
from drydock.config import load_config
from drydock.config.sample import list_options
from drydock.metrics import Metrics
from drydock.service import Service
from tests.compat.surface import operations, schemas, steps
from tests.compat.surface.python import python_surface

# These services are built and never started, so nothing calls the addresses.
_CONFIG = """
[DEFAULT]
state_dir = {directory}
[plugins]
node_driver = {node}
kubernetes_driver = {kubernetes}
[maasdriver]
maas_api_url = http://127.0.0.1:1/MAAS
maas_api_key = consumer:token:secret
[kubernetes_driver]
kubeconfig = {directory}/kubeconfig
"""
_KUBECONFIG = """
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: 'https://127.0.0.1:1'}}]
users: [{name: test, user: {token: test}}]
"""


def take(directory, reached=None):
    """`directory` is for scratch files, and `reached` is as for `python_surface`."""
    project = tomllib.loads((Path(drydock.__file__).parents[1] / "pyproject.toml").read_text())["project"]
    surface = {
        **python_surface(reached),
        **operations.command_surface(main),
        **operations.option_surface(list_options()),
        **operations.policy_surface(list_rules()),
        **operations.metric_surface(Metrics().registry),
        **operations.entry_point_surface(project),
        **schemas.design_surface(json.loads(CliRunner().invoke(main, ["schema"]).stdout)),
    }
    (directory / "kubeconfig").write_text(_KUBECONFIG)
    for node, kubernetes in itertools.product(("netboot", "maas"), ("promenade", "direct")):
        config = directory / "drydock.conf"
        config.write_text(_CONFIG.format(directory=directory, node=node, kubernetes=kubernetes))
        with closing(Service(load_config([config], use_env=False))) as service:
            surface |= steps.step_surface(f"{node} with {kubernetes}", steps.recipes_of(service))
            if (node, kubernetes) == ("netboot", "promenade"):
                openapi = falcon.testing.simulate_get(service.operator_app(), "/openapi.json").json
    return surface | schemas.route_surface(openapi)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lines = [f"{json.dumps(path)}: {json.dumps(known)}" for path, known in take(Path(scratch)).items()]
    (Path(sys.argv[1]) / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
