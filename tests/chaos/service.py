"""The real service in a process of its own, and its HTTP API."""

import multiprocessing
import threading
import time

import requests

from tests.chaos import service_main
from tests.chaos.design import OLD_PASSWORD
from tests.support.programs import accepts, free_port

PATIENCE_SECONDS = 120
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([service_main.__name__])
_CONFIG = """\
[DEFAULT]
state_dir = {directory}/state
lease_seconds = 2
power_lag_seconds = {power_lag}
max_concurrent_installs = 8
[api]
bind = 127.0.0.1:{port}
[database]
database_connect_string = {database_url}
pool_size = 8
[console]
# A recording reads the BMC too, and the oracle would take that for a task's look at a BMC that has moved.
record_installs = false
[webhooks]
urls = http://127.0.0.1:{receiver_port}
secret_file = {directory}/webhook.secret
timeout = 1
[design]
secrets_dir = {directory}/secrets
[redfish_driver]
timeout = {wait}
[hardware]
allow_firmware = true
flash_hold_minutes = {step_minutes}
[timeouts]
drydock_timeout = {step_minutes}
identify_node = {wait_minutes}
deploy_node = {wait_minutes}
configure_node = {step_minutes}
destroy_node = {wait_minutes}
bootaction_final_status = {wait_minutes}
"""


class ServiceError(Exception):
    """The service has died by itself, does not answer, or has answered with a 500."""


class Service:
    """Whoever calls the API or takes it away holds `lock`. So no request is cut short, and each has a known outcome."""

    def __init__(self, directory, mutation):
        self.lock = threading.RLock()
        self._directory, self._mutation = directory, mutation
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._arguments = []
        self._process = None
        self._http = requests.Session()
        self._http.trust_env = False

    def configure(self, rack_config, database_url, longest_lag, receiver_port):
        power_lag, wait = longest_lag + 1, 2 * longest_lag + 2
        minutes = {"step_minutes": (2 * power_lag + 3 * longest_lag + 2) / 60, "wait_minutes": wait / 60}
        places = {"directory": self._directory, "port": self._port, "database_url": database_url}
        places["receiver_port"] = receiver_port
        (self._directory / "webhook.secret").write_text("chaos")
        (self._directory / "secrets").mkdir()
        (self._directory / "secrets" / "old").write_text(OLD_PASSWORD)
        config = self._directory / "chaos.conf"
        config.write_text(_CONFIG.format(power_lag=power_lag, wait=wait, **places, **minutes))
        self._arguments = [f"--config-file={rack_config}", f"--config-file={config}"]

    def start(self, *arguments):
        arguments = ([*self._arguments, *arguments], self._directory / "service.log", self._mutation)
        self._process = _FORKS.Process(target=service_main.run, args=arguments)
        self._process.start()
        ends = time.monotonic() + PATIENCE_SECONDS
        while not accepts(self._port):
            self._pause(ends, "it does not listen")
        self._http.headers["X-Auth-Token"] = (self._directory / "state" / "admin.token").read_text().strip()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.join()
            self._process.close()
            self._process = None
        self._http.close()

    def request(self, method, path, **arguments):
        """Return the reply, asking again after a 503 or a lost connection as any caller would."""
        with self.lock:
            ends = time.monotonic() + PATIENCE_SECONDS
            while True:
                try:
                    reply = self._http.request(
                        method, f"{self.url}/api/v1.0{path}", timeout=PATIENCE_SECONDS, **arguments
                    )
                except requests.RequestException as error:
                    self._pause(ends, f"{method} {path}: {error}")
                    continue
                if reply.status_code < 500:
                    return reply
                if reply.status_code != 503:
                    raise ServiceError(f"{method} {path} drew a {reply.status_code}: {reply.text}")
                self._pause(ends, f"{method} {path} keeps drawing a 503")

    def get(self, path, **parameters):
        """Return None for a 404."""
        reply = self.request("GET", path, params=parameters)
        if reply.status_code == 404:
            return None
        reply.raise_for_status()
        return reply.json()

    def _pause(self, ends, complaint):
        if self._process is None or not self._process.is_alive():
            raise ServiceError("the service has ended by itself")
        if time.monotonic() > ends:
            raise ServiceError(complaint)
        time.sleep(0.03)
