"""An agent's request for its order is kept back until there is one, with no thread."""

import http.client
import json
import threading
from contextlib import ExitStack, closing

import falcon
import pytest

from drydock.agent import link
from drydock.config.listeners import Address
from drydock.drivers.node.netboot.routes import Order
from drydock.objects.effects import OpenMailbox, SendOrder
from drydock.objects.tasks import ResultStatus, Run
from drydock.objects.work import End, Settlement
from drydock.server.listener import Listener
from drydock.store.database import DatabaseSettings
from drydock.store.store import Store
from tests.support.programs import free_port
from tests.support.queue import claim, fan_out, waiting
from tests.support.site import eventually

TOKENS = {f"n{number}": f"{number:064x}" for number in range(20)}
ORDER = {"kind": "erase", "asks_first": True}


class Service:
    """The route behind a listener that has one worker, with an agent admitted for each node."""

    def __init__(self, stack, store, holds):
        self.stack, self.store, self.port, self.looks = stack, store, free_port(), []
        fan_out(store, *TOKENS)
        store.settlements.commit([waiting(held, OpenMailbox()) for held in claim(store, "node")])
        for name, token in TOKENS.items():
            store.mailboxes.admit(name, token, "hello", {})
        self.claims = {held.task.node_name: held for held in claim(store, "node")}
        self.after_a_look = lambda: None
        self._order_for, store.mailboxes.order_for = store.mailboxes.order_for, self._look
        app = falcon.App()
        app.add_route("/agent/order", Order(store.mailboxes))
        self.listener = Listener(app, Address("127.0.0.1", self.port), 1, None, holds)
        self.serving = stack.enter_context(ExitStack())
        self.serving.enter_context(closing(self.listener)).start()

    def _look(self, token):
        order = self._order_for(token)
        self.after_a_look()
        self.looks.append(token)
        return order

    def ask(self, name, query="?wait=60"):
        connection = self.stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=50)))
        connection.request("GET", f"/agent/order{query}", headers={"X-Agent-Token": TOKENS.get(name, "f" * 64)})
        return connection

    def send_order(self, name):
        self.store.settlements.commit([waiting(self.claims[name], SendOrder(ORDER))])


def answer(connection):
    reply = connection.getresponse()
    return json.load(reply) if reply.status == 200 else reply.status


@pytest.fixture
def serve(new_database, tmp_path):
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(DatabaseSettings(new_database()), tmp_path / "key", cap=1)))
        yield lambda holds=True: Service(stack, store, holds)


def test_waiting_agents_hold_no_thread_and_each_is_woken_by_its_own_news(serve):
    service = serve()
    asking = {name: service.ask(name) for name in TOKENS}
    eventually(lambda: len(service.looks) == len(TOKENS))
    assert answer(service.ask("n0", "")) == {}

    service.send_order("n1")
    service.store.settlements.commit([Settlement(service.claims["n2"], End(Run(), (), ResultStatus.FAILURE), None)])
    assert (answer(asking.pop("n1")), answer(asking.pop("n2"))) == (ORDER, 403)
    assert len(service.looks) == len(TOKENS) + 3

    service.serving.close()
    assert [answer(one) for one in asking.values()] == [{}] * len(asking)
    assert service.store.database.news._watchers == {}


def test_an_order_that_is_stored_just_after_the_look_is_not_slept_through(serve):
    service = serve()
    service.after_a_look = lambda: service.looks or service.send_order("n1")
    assert answer(service.ask("n1")) == ORDER


def test_a_wait_ends_and_a_stranger_gets_none(serve):
    service = serve()
    assert (answer(service.ask("n1", "?wait=1")), answer(service.ask("stranger"))) == ({}, 403)
    assert {answer(service.ask("n1", f"?wait={bad}")) for bad in ("-1", "soon", "1.5")} == {400}


@pytest.mark.parametrize("holds", [True, False])
def test_the_agent_asks_once_or_else_at_intervals(serve, holds, monkeypatch):
    monkeypatch.setattr(link, "_POLL_SECONDS", (0.01,))
    service, orders = serve(holds), []
    agent = link.Link(f"http://127.0.0.1:{service.port}", TOKENS["n1"])
    (thread := threading.Thread(target=lambda: orders.append(agent.await_order()), daemon=True)).start()
    eventually(lambda: len(service.looks) >= (1 if holds else 3))
    thread.join(0.1)
    service.send_order("n1")
    assert eventually(lambda: orders) == [ORDER]
    assert (len(service.looks) == 2) is holds
