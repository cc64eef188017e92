import os
import sqlite3
import traceback
from contextlib import closing

import pytest
import requests

from drydock.client import ClientError, DrydockClient, DrydockSession
from drydock.config import load_config
from drydock.config.listeners import Listeners
from drydock.config.plugins import DriverClasses
from drydock.objects.errors import ConfigurationError
from drydock.service import Service
from tests.support.loopback import self_signed

DRIVERS = "drydock_provisioner.drivers"
# Building a service calls nobody.
ACCOUNT = "[keystone_authtoken]\nauth_url = http://127.0.0.1:1/v3\nusername = drydock\nproject_id = 1\n"
AIRSHIP = f"""
[DEFAULT]
leader_grace_period = 300
[logging]
log_level = DEBUG
global_logger_name = drydock
control_logger_name = ${{global_logger_name}}.control
[plugins]
ingester = drydock_provisioner.ingester.plugins.deckhand.DeckhandIngester
oob_driver = {DRIVERS}.oob.pyghmi_driver.PyghmiDriver
oob_driver = {DRIVERS}.oob.libvirt_driver.driver.LibvirtDriver
oob_driver = {DRIVERS}.oob.manual_driver.driver.ManualDriver,{DRIVERS}.oob.redfish_driver.driver.RedfishDriver
kubernetes_driver = {DRIVERS}.kubernetes.promenade_driver.driver.PromenadeDriver
[timeouts]
identify_node = 0
{ACCOUNT}password = pw
user_domain_name = default
auth_uri = http://127.0.0.1:1/v3
auth_version = 3
signing_dir = /var/cache/drydock
delay_auth_decision = true
"""


@pytest.fixture
def configure(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("OS_") or name in ("PORT", "MAAS_API_KEY", "DRYDOCK_DB_URL", "DRYDOCK_API_THREADS"):
            monkeypatch.delenv(name)

    def load(*texts, **options):
        files = [tmp_path / f"{number}.conf" for number in range(len(texts) + 1)]
        for file, text in zip(files, (f"[DEFAULT]\nstate_dir = {tmp_path}/state\n", *texts), strict=True):
            file.write_text(text)
        return load_config(files, **options)

    return load


def test_airship_drydocks_file_loads_with_one_warning_for_each_ignored_option(configure, caplog):
    conf = configure(AIRSHIP)
    with closing(Service(conf)) as service:
        assert (service.listeners.auth, str(service.listeners.api)) == ("keystone", "0.0.0.0:9000")
    assert list(DriverClasses.of(conf).oob) == ["ipmi", "libvirt", "manual", "redfish"]
    assert (conf.keystone_authtoken.auth_type, conf.timeouts.identify_node) == ("password", 24 * 60)
    assert [record.message for record in caplog.records if record.name.startswith("drydock")] == [
        "[DEFAULT] leader_grace_period is ignored",
        "[logging] global_logger_name is ignored",
        "[logging] control_logger_name is ignored",
        "[plugins] ingester is ignored",
        "[keystone_authtoken] signing_dir is ignored",
    ]


def test_airship_drydocks_variables(configure, monkeypatch):
    for name, value in {"PORT": "9100", "DRYDOCK_API_THREADS": "4", "DRYDOCK_DB_URL": "postgresql://u:p$w@h/d"}.items():
        monkeypatch.setenv(name, value)

    def settings(conf):
        return Listeners.of(conf).api.port, conf.api.threads, conf.database.database_connect_string

    assert settings(configure()) == (9100, 4, "postgresql://u:p$w@h/d")
    assert settings(configure("[api]\nthreads = 7\n[database]\ndatabase_connect_string = x\n")) == (9100, 7, "x")
    assert settings(configure(use_env=False)) == (9000, 16, None)
    monkeypatch.setenv("DRYDOCK_API_THREADS", "many")
    with pytest.raises(ConfigurationError, match=r"\[api\] threads"):
        configure()


def test_keystone_is_the_default_when_its_section_is_filled_in(configure, monkeypatch):
    url = "[keystone_authtoken]\nauth_url = {}\n"
    assert Listeners.of(configure(url.format("x"))).auth == "keystone"
    assert Listeners.of(configure(url.format("x"), url.format(""))).auth == "token"
    monkeypatch.setenv("OS_KEYSTONE_AUTHTOKEN__AUTH_URL", "x")
    assert Listeners.of(configure()).auth == "keystone"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[timeouts]\ndeploy_node = soon", "[timeouts] deploy_node"),
        ("[redfish_driver]\nuse_ssl = perhaps", "[redfish_driver] use_ssl"),
        ("[api]\nbind = 9000", "HOST:PORT"),
        ("[api]\nauth = none\nbind = 0.0.0.0:9000", "bind to loopback"),
        ("[api]\nauth = keystone", "needs an account"),
        ("[api]\ntls_key_file = key", "without tls_cert_file"),
        (f"[plugins]\nnode_driver = {DRIVERS}.node.Other", "there is no driver"),
        ("[oslo_policy]\npolicy_file = missing.yaml", "missing.yaml does not exist"),
        ("[database]\nhunter2", "1.conf:2"),
        ("[database]\ndatabase_connect_string = postgresql://u:pa$hunter2@h/d", "$$"),
        ("[database]\ndatabase_connect_string = mysql://u:hunter2@h/d", "must be postgresql"),
        (f"{ACCOUNT}password = pa$hunter2", "$$"),
        (f"{ACCOUNT}password = ${{hunter2.x}}", "$$"),
        (f"{ACCOUNT}password = pw\ncache_secret_key = $hunter2", "$$"),
        (f"{ACCOUNT}password = pw\ntoken_cache_time = long", "token_cache_time"),
        (f"{ACCOUNT}auth_type = magic", "magic"),
        ("[keystone_authtoken]\npassword = hunter2", "auth_url"),
    ],
)
def test_a_wrong_value_stops_the_start_and_shows_no_secret(configure, text, complaint):
    with pytest.raises(ConfigurationError) as caught:
        Service(configure(text))
    assert complaint in str(caught.value)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_missing_file_stops_the_start(tmp_path):
    with pytest.raises(ConfigurationError, match=r"missing\.conf"):
        load_config([tmp_path / "missing.conf"])


def test_airship_drydocks_database_is_left_untouched(configure, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as old:
        old.execute("CREATE TABLE active_instance (identity TEXT)")
        with pytest.raises(ConfigurationError, match="left untouched"):
            Service(configure(f"[database]\ndatabase_connect_string = sqlite:///{tmp_path}/old.db"))
        assert old.execute("SELECT name FROM sqlite_master").fetchall() == [("active_instance",)]


def test_tls(open_site, tmp_path):
    own = self_signed(tmp_path)
    site = open_site(1, config=f"[api]\ntls_cert_file = {own.path}\ntls_key_file = {own.key_path}\n")
    url = site.service.listeners.api_url
    assert url == f"https://127.0.0.1:{site.port}"
    with DrydockClient(DrydockSession.from_url(url, site.token)) as client, pytest.raises(ClientError, match="trust"):
        client.get_tasks()
    with pytest.raises(requests.RequestException):
        site.request("GET", "/tasks").raise_for_status()
    with DrydockClient(DrydockSession.from_url(url, site.token, verify=str(own.path))) as client:
        assert client.get_tasks() == []
    with pytest.raises(ConfigurationError, match="tls_cert_file"):
        open_site(1, config=f"[api]\ntls_cert_file = {own.path}\n")
