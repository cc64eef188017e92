"""The count of failed logins, on a clock of the test's own."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from drydock.drivers.accounts.files import HistoryFiles
from drydock.drivers.accounts.interface import WrongPasswordError
from drydock.drivers.accounts.ledger import LoginLedger
from drydock.net.limits import OutOfTimeError
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.site import Bmc
from drydock.store.database import DatabaseSettings
from drydock.store.store import Store

WINDOW = 60


class KilledError(BaseException):
    pass


class Account:
    """A BMC's side of it: three failures in a row, each within a minute of the last, lock the account."""

    def __init__(self, directory):
        self.directory, self.password, self.now = directory, "right", 1000.0
        self.sent, self.failures, self.failed_at = [], 0, 0.0

    def ledger(self, host="here"):
        return LoginLedger(HistoryFiles(self.directory / host), WINDOW, lambda: self.now)

    def log_in(self, password, ledger=None, then=None, **settings):
        """Each call is a new process, unless it is given a ledger. `then` is raised in place of the answer."""
        self.now += 0.01
        with (ledger or self.ledger()).guard(bmc(password, **settings)):
            self.sent.append(password)
            if password == self.password or self.now - self.failed_at >= WINDOW:
                self.failures = 0
            if password != self.password:
                self.failures, self.failed_at = self.failures + 1, self.now
                assert self.failures < 3, "the account is locked"
            if then or password != self.password:
                raise then or WrongPasswordError("refused")

    def fail(self, *passwords, **options):
        for password in passwords:
            with pytest.raises(WrongPasswordError):
                self.log_in(password, **options)


def bmc(password, **settings):
    return Bmc("redfish", "192.0.2.1", {"account": "admin", "credential": password, **settings})


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


def test_a_third_password_waits_until_the_bmc_has_forgotten_the_first_two(account):
    account.fail("one", "two")
    with pytest.raises(BusyError, match="bmc_lockout_seconds") as caught:
        account.log_in("right")
    account.now += caught.value.retry_after
    account.log_in("right")
    assert account.sent == ["one", "two", "right"]


def test_a_refused_password_is_held_back_and_leaves_a_try_for_the_old_one(account):
    account.fail("new", "new", "new", old_credential_file="f")
    account.now += 2 * WINDOW
    with pytest.raises(WrongPasswordError, match="not sent again for 180 s"):
        account.log_in("new", old_credential_file="f")
    assert account.sent == ["new"]
    account.now += 3 * WINDOW
    account.password = "new"
    account.log_in("new", old_credential_file="f")


def test_two_callers_do_not_spend_both_tries_on_one_of_two_passwords(account):
    with pytest.raises(WrongPasswordError), account.ledger().guard(bmc("old", old_credential_file="f")):
        with pytest.raises(BusyError) as caught:
            account.log_in("old", old_credential_file="f")
        raise WrongPasswordError("refused")
    assert caught.value.retry_after == 1
    account.log_in("right", old_credential_file="f")
    assert account.sent == ["right"]


@pytest.mark.parametrize("lost", [KilledError, OutOfTimeError])
def test_a_login_whose_answer_is_lost_counts(account, lost):
    for _ in range(2):
        with pytest.raises(lost):
            account.log_in("wrong", then=lost())
    with pytest.raises(BusyError):
        account.log_in("wrong")


def test_a_dead_bmc_and_other_accounts_use_up_no_tries(account):
    for _ in range(3):
        with pytest.raises(TransientError, match="no route"), account.ledger().guard(bmc("right")):
            raise TransientError("no route")
    account.fail("one", "two", port="8443")
    account.log_in("right")


def test_others_wait_during_a_change_and_then_start_with_the_new_password(account):
    ledger = account.ledger()
    account.fail("new", old_credential_file="f")
    with ledger.changing(bmc("right"), "new"):
        account.log_in("right")
        with ThreadPoolExecutor() as others, pytest.raises(BusyError, match="changing"):
            others.submit(account.log_in, "right").result()
    assert ledger.likeliest_first(bmc(""), ["right", "new"]) == ["new", "right"]
    with pytest.raises(DrydockError), ledger.changing(bmc("new"), "weak"):
        raise DrydockError("too weak")
    assert ledger.likeliest_first(bmc(""), ["weak", "new"]) == ["new", "weak"]


def test_a_replaced_password_is_sent_again_only_once_the_new_one_has_been_refused(account):
    with account.ledger().changing(bmc("right"), "new"):
        pass
    account.fail("right", "right", "new")
    account.log_in("right")
    assert account.sent == ["new", "right"]


def test_the_files_are_private_and_hold_no_password_and_a_damaged_one_stops_nothing(account):
    account.fail("hunter2")
    (file,) = (account.directory / "here" / "bmc-logins").iterdir()
    assert (file.stat().st_mode & 0o777, b"hunter2" in file.read_bytes()) == (0o600, False)
    file.write_text("{" * 5000)
    account.log_in("right")


def test_orchestrators_on_two_hosts_and_a_probe_on_one_share_the_count(account, new_database, tmp_path):
    store = Store(DatabaseSettings(new_database()), tmp_path / "key", 1)
    here, there = account.ledger("here"), account.ledger("there")
    for ledger in (here, there):
        ledger.add_shelf(store.bmcs)
    account.fail("one", ledger=there)
    account.fail("two", ledger=here)
    for ledger in (here, there, account.ledger("here")):
        with pytest.raises(BusyError):
            account.log_in("three", ledger)
    store.close()


def test_no_history_of_guesses_kills_and_pauses_locks_the_account(account):
    choices = random.Random(1)
    for _ in range(1500):
        account.now += choices.choice([0, 0, 1, 10, 40, 70])
        lost = choices.choice([None, None, None, KilledError(), OutOfTimeError()])
        with suppress(DrydockError, KilledError):
            account.log_in(choices.choice(["right", "a", "b", "c", "d", "e"]), then=lost)
    assert account.sent.count("right") > 50 and len(account.sent) > 400
