"""Events from the store to a receiver: their order, their signature, and what a dead receiver costs."""

import base64
import hmac
import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from drydock.config.options import OPTIONS
from drydock.objects.errors import ConfigurationError
from drydock.objects.events.kinds import Event
from drydock.store.database import DatabaseSettings
from drydock.store.queue import outbox
from drydock.store.store import Store
from drydock.webhooks import sender
from drydock.webhooks.receiver import configured_receivers
from drydock.webhooks.signing import keys_in, signed_headers
from tests.support.loopback import serving
from tests.support.plugins import configured
from tests.support.programs import accepts, free_port
from tests.support.site import eventually

SECRET = b"correct horse battery staple"
CHAT_EXAMPLE = Path(__file__).parents[2] / "etc" / "webhook_to_chat.py"


@pytest.fixture
def secret_file(tmp_path):
    (path := tmp_path / "secret").write_bytes(SECRET + b"\n")
    return path


@pytest.fixture
def store(new_database, tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(sender, "_FIRST_PAUSE_SECONDS", 0.01)
    with closing(Store(DatabaseSettings(new_database()), tmp_path / "key", cap=1)) as opened:
        yield opened


@contextmanager
def listening(*statuses):
    """A receiver that answers with `statuses`, and then with 204."""
    inbox, left = SimpleNamespace(calls=[], taken=[]), list(statuses)

    def receive(exchange):
        inbox.calls.append((exchange.headers, exchange.body))
        if (status := left.pop(0) if left else 204) == 204:
            inbox.taken.append(json.loads(exchange.body))
        exchange.reply(status, headers={"Location": "/elsewhere"})

    with serving(receive) as port:
        inbox.url = f"http://127.0.0.1:{port}/hooks/token-in-path"
        yield inbox


def receivers_for(secret_file, *urls):
    text = f"[webhooks]\nurls = {','.join(urls)}\nsecret_file = {secret_file}\n"
    return configured_receivers(configured({"webhooks": OPTIONS["webhooks"]}, text).webhooks)


def publish(store, *numbers):
    with store.database.write() as transaction:
        outbox.publish(transaction, [Event("test", "", {"n": number}) for number in numbers])


@pytest.mark.slow
def test_a_site_tells_its_receivers_across_a_restart_and_a_hung_one_holds_up_nothing(open_site, secret_file):
    relay_port = free_port()
    with listening() as inbox, listening() as chat, serving(lambda exchange: exchange.hang()) as hung:
        urls = f"http://127.0.0.1:{hung}, {inbox.url}, http://127.0.0.1:{relay_port}"
        command = [sys.executable, CHAT_EXAMPLE, secret_file, str(relay_port)]
        with subprocess.Popen(command, env=os.environ | {"CHAT_URL": chat.url, "no_proxy": "*"}) as relay:
            try:
                eventually(lambda: accepts(relay_port))
                config = f"[webhooks]\nurls = {urls}\nsecret_file = {secret_file}\ntimeout = 600\n"
                site = open_site(1, config=config)
                deploy = site.deploy("n1")
                site.stop()
                site.start()
                site.machines["n1"].power_off()
                site.succeed("check_drift", "n1")
                site.run("verify_nodes", "<!channel>")
                page = site.http.get(f"{site.url}/metrics", headers={"Authorization": f"Bearer {site.token}"}).text
                site.request("DELETE", "/nodes/n1")
                eventually(lambda: inbox.taken[-1]["summary"] == "n1 was forgotten." and len(chat.taken) == 2)
                forged = {"webhook-id": "1", "webhook-timestamp": "1", "webhook-signature": "v1,AAAA"}
                assert site.http.post(f"http://127.0.0.1:{relay_port}", b"{}", headers=forged).status_code == 401
            finally:
                relay.kill()

    events = list({event["id"]: event for event in inbox.taken}.values())
    assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
    assert [event["data"].get("action") or event["data"].get("to", event["type"]) for event in events] == [
        *("Commissioning", "Ready", "prepare_nodes", "Deploying", "Deployed", "deploy_nodes"),
        *("node.drifted", "check_drift", "verify_nodes", None),
    ]
    assert events[4]["data"] == {"node": "n1", "from": "Deploying", "to": "Deployed", "task_id": deploy["task_id"]}
    assert (events[5]["data"]["result"], events[5]["data"]["successes"]) == ("success", ["n1"])
    assert events[6]["data"]["findings"][0]["kind"] == "power"
    assert events[8]["data"]["errors"][0] == "<!channel>: the design has no such node"
    assert "n1 has drifted in power." in chat.taken[0]["text"]
    assert "Failed: &lt;!channel&gt;." in chat.taken[1]["text"]
    assert 'drydock_nodes{state="Deployed"} 1.0' in page
    assert 'drydock_nodes{state="Failed deployment"} 0.0' in page
    (backlog,) = (
        line for line in page.splitlines() if line.startswith(f'drydock_webhook_backlog{{receiver="127.0.0.1:{hung}/')
    )
    assert backlog.endswith(" 9.0")
    assert "token-in-path" not in page


def test_a_refused_event_is_sent_again_unchanged_and_signed_before_any_later_one(store, secret_file, caplog):
    with (
        listening(500, 404, 302) as inbox,
        sender.delivering(store.outbox, receivers_for(secret_file, inbox.url), 9, 9),
    ):
        publish(store, 1, 2)
        eventually(lambda: len(inbox.taken) == 2)
    assert [json.loads(body)["data"]["n"] for _, body in inbox.calls] == [1, 1, 1, 1, 2]
    assert len({body for _, body in inbox.calls}) == 2
    for headers, body in inbox.calls:
        signed = f"{json.loads(body)['id']}.{headers['webhook-timestamp']}.".encode() + body
        assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(SECRET, signed, "sha256")).decode()
    assert "HTTP 500" in caplog.text
    assert "token-in-path" not in caplog.text


def test_one_orchestrator_serves_a_receiver_and_the_other_goes_on_where_it_stopped(store, secret_file):
    with listening() as inbox:
        first, second = (sender.delivering(store.outbox, receivers_for(secret_file, inbox.url), 0.3, 60) for _ in "12")
        first.__enter__()
        publish(store, 0)
        eventually(lambda: inbox.taken)
        store.outbox.enrol = lambda names: None  # On SQLite it would take the first for dead.
        with second:
            publish(store, *range(1, 10))
            eventually(lambda: [one.events for one in store.outbox.backlogs().values()] == [0])
            first.__exit__(None, None, None)
            publish(store, *range(10, 20))
            eventually(lambda: len(inbox.taken) >= 20)
    assert [event["data"]["n"] for event in inbox.taken] == list(range(20))


def test_a_lease_that_has_run_out_passes_on_and_its_holder_cannot_move_the_place(store):
    store.outbox.enrol(["chat"])
    assert store.outbox.hold("chat", "dead", -1, delivered=3) == 3
    assert store.outbox.hold("chat", "alive", 60, delivered=1) == 3
    assert store.outbox.hold("chat", "dead", 60, delivered=9) is None
    assert store.outbox.hold("chat", "alive", 60) == 3


def test_the_backlog_is_bounded_and_the_receiver_is_told_what_it_missed(store, secret_file, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_BACKLOG", 3)
    publish(store, -1)
    assert store.outbox.next_after(0) is None
    with listening() as inbox:
        (receiver,) = receivers_for(secret_file, inbox.url)
        store.outbox.enrol([receiver.name])
        publish(store, *range(1, 9))
        assert store.outbox.backlogs()[receiver.name].events == 3
        with sender.delivering(store.outbox, [receiver], 9, 9):
            eventually(lambda: len(inbox.taken) == 4)
    assert [event["data"] for event in inbox.taken] == [{"first": 1, "last": 5}, {"n": 6}, {"n": 7}, {"n": 8}]
    assert inbox.taken[0]["type"] == "events.dropped"


def test_the_signature_is_that_of_standard_webhooks_and_each_line_gives_one(secret_file):
    """The vector is the one that the libraries in github.com/standard-webhooks/standard-webhooks are tested with."""
    secret_file.write_text("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\n\nanother\n")
    headers = signed_headers(keys_in(secret_file), "msg_p5jXN8AQM9LWM0D4loKWxJek", b'{"test": 2432232314}', 1614265330)
    first, _ = headers["webhook-signature"].split()
    assert first == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@pytest.mark.parametrize(
    ("url", "secret", "complaint"),
    [
        ("ftp://127.0.0.1/hunter2", "s", "entry 1 is not an http"),
        ("http://127.0.0.1/hunter2 http://127.0.0.1/b", "s", "Separate URLs with commas"),
        ("http://127.0.0.1:99999/hunter2", "s", "entry 1"),
        ("http://127.0.0.1", "\n", "holds no secret"),
        ("http://127.0.0.1", "whsec_hunter2!", "must be Base64"),
        ("http://127.0.0.1", None, "needs secret_file"),
    ],
)
def test_a_wrong_setting_stops_the_start_and_is_not_quoted(secret_file, url, secret, complaint):
    secret_file.write_text(secret or "")
    with pytest.raises(ConfigurationError, match=complaint) as refusal:
        receivers_for(secret_file if secret else "", url)
    assert "hunter2" not in str(refusal.value)
