"""`drydock serve`."""

import gc
import logging
from contextlib import ExitStack

import click

from drydock.cli.options import config_option
from drydock.cli.stopping import stop_requests
from drydock.config import load_config
from drydock.config.loading import admin_token_file
from drydock.logs import set_up_logging
from drydock.server import ROLES, running
from drydock.service import once_database_answers

LOG = logging.getLogger(__name__)
# At Python's own 700, the objects of running steps are walked again and again, and live on into full collections.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


@click.command()
@config_option
@click.option("--role", type=click.Choice(ROLES), help="Run only this part. [default: both]")
@click.option("--debug", "-d", is_flag=True, help="Log every step.")
def serve(config_files: tuple[str, ...], role: str | None, debug: bool) -> None:
    """Run the API and the orchestrator. It needs no configuration, and migrates the database by itself."""
    conf = load_config(config_files)
    set_up_logging("DEBUG" if debug else conf.logging.log_level)
    roles = [role] if role else ROLES
    with stop_requests() as stop, ExitStack() as stack:
        if (service := once_database_answers(lambda: stack.enter_context(running(conf, roles)), stop)) is None:
            return
        # What exists by now stays for good, and to walk it at each full collection stalls every thread.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        if "api" in roles:
            LOG.info("The API is at %s/api/v1.0", service.listeners.api_url)
            if service.listeners.auth == "token":
                LOG.info("The admin token is in %s", admin_token_file(conf))
        if "orchestrator" in roles:
            LOG.info("The orchestrator is running")
        stop.wait()
        LOG.info("Stopping")
