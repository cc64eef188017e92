from concurrent.futures import ThreadPoolExecutor

import pytest

from drydock.net.keystone import ServiceAccount
from drydock.net.limits import time_limit
from drydock.objects.errors import ConfigurationError, DrydockError, TransientError
from tests.support.keystone_stand_in import keystone_stand_in
from tests.support.loopback import serving
from tests.support.plugins import configured


@pytest.fixture
def keystone():
    with keystone_stand_in(internal="http://inside.example:9000/api/v1.0", public="https://outside.example/") as made:
        yield made


def account_from(text):
    return ServiceAccount.from_config(configured(ServiceAccount.OPTIONS, text))


def test_there_is_no_account_without_an_auth_type():
    assert account_from("") is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("auth_type = password", "lacks auth_url"),
        ("auth_type = pasword", "pasword"),
        ("auth_type = password\nauth_url = http://keystone.example\npassword = top$secret", r"Write a \$ as"),
    ],
)
def test_a_faulty_section_stops_the_start(text, cause):
    with pytest.raises(ConfigurationError, match=cause) as caught:
        account_from(f"[keystone_authtoken]\n{text}\n")
    assert "secret" not in str(caught.value)


def test_threads_share_one_lazy_login_and_one_renewal(keystone):
    account = account_from(keystone.account())
    assert keystone.logins == 0
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(account.token, [None] * 64)) == {"token-1"}
        assert set(pool.map(account.token, ["token-1"] * 64)) == {"token-2"}
    assert keystone.logins == 2


@pytest.mark.parametrize(
    "url", ["http://inside.example/x", "https://OUTSIDE.example/", "http://listed.example/", "http://port.example:81/"]
)
def test_the_token_is_for_catalog_and_trusted_hosts(keystone, url):
    assert account_from(keystone.account()).token_for(url, ["Listed.example", "port.example:81"]) == "token-1"


@pytest.mark.parametrize(
    "url",
    [
        "http://other.example/",
        "http://inside.example.other.example/",
        "http://inside.example@other.example/",
        "http://other.example\\@inside.example/",
        "http://outside.example/",
        "http://port.example:82/",
    ],
)
def test_the_token_is_for_no_other_host(keystone, url):
    with pytest.raises(DrydockError, match="may not receive"):
        account_from(keystone.account()).token_for(url, ["port.example:81"])


def test_a_wrong_password_is_final_and_an_outage_is_not(keystone):
    with pytest.raises(DrydockError, match="refused the service's own account"):
        account_from(keystone.account(password="wrong")).token()
    account = account_from(keystone.account())
    keystone.is_down = True
    with pytest.raises(TransientError, match="Keystone"):
        account.token()
    keystone.is_down = False
    assert account.token() == "token-1"


def test_a_trickling_keystone_runs_out_of_time(keystone):
    with serving(lambda exchange: exchange.trickle()) as port:
        keystone.url = f"http://127.0.0.1:{port}/v3"
        account = account_from(keystone.account())
        with time_limit(0.2), pytest.raises(TransientError, match="in time"):
            account.token()
