"""The API for another WSGI server: `gunicorn 'drydock.wsgi:create_app("/etc/drydock/drydock.conf")'`."""

import threading

from drydock.api.app import App
from drydock.config import load_config
from drydock.logs import set_up_logging
from drydock.objects.errors import ConfigurationError
from drydock.service import Service, once_database_answers


def create_app(*config_files: str) -> App:
    """Tasks need a `drydock serve --role orchestrator` on the same database."""
    conf = load_config(config_files)
    if conf.api.auth == "none":
        raise ConfigurationError("[api] auth = none needs `drydock serve`, which can tell that it binds to loopback")
    set_up_logging(conf.logging.log_level)
    service = once_database_answers(lambda: Service(conf), threading.Event())
    assert service is not None
    # A server that forks after loading the app must not share these connections between its workers.
    service.store.database.close()
    return service.operator_app()
