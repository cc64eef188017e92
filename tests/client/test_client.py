from contextlib import contextmanager

import pytest

from drydock.client import (
    ClientError,
    ClientForbiddenError,
    ClientUnauthorizedError,
    DrydockClient,
    DrydockSession,
    UnreachableError,
    WaitTimeoutError,
    has_succeeded,
    select_nodes,
)
from tests.support.loopback import serving

RUNNING, COMPLETE = ((200, {"task_id": "t", "status": status}) for status in ("running", "complete"))


@contextmanager
def scripted(*replies, **options):
    """Yield a client of a server that gives `replies` in turn, the last one for ever, and the headers that it got."""
    got = []

    def answer(exchange):
        got.append(exchange.headers)
        exchange.reply(*replies[min(len(got), len(replies)) - 1])

    with serving(answer) as port, DrydockClient(DrydockSession("127.0.0.1", port, **options)) as client:
        yield client, got


def test_a_repeated_retry_gives_the_same_task_even_after_that_has_repaired_the_node(open_site):
    """The Airflow operator replays its retries so."""
    site = open_site(1, faults={"n1": "install-fails"})
    site.succeed("prepare_nodes")
    failed = site.run("deploy_nodes")["task_id"]
    site.machines["n1"].faults.clear()
    with DrydockClient(DrydockSession.from_url(site.url, site.token)) as client:
        first = client.wait(client.retry(failed, idempotency_key="once")["task_id"])
        assert has_succeeded(first)
        assert client.retry(failed, idempotency_key="once")["task_id"] == first["task_id"]


def test_the_calls_of_airship_drydocks_client(open_site):
    site = open_site(2)
    session = DrydockSession("127.0.0.1", site.port, auth_gen=lambda: [("X-Auth-Token", site.token)], end_user="Zoë")
    with DrydockClient(session) as client:
        assert client.validate_design(site.design_ref)["status"] == "Success"
        assert client.get_nodes_for_filter(site.design_ref) == ["n1", "n2"]
        assert client.get_nodes_for_filter(site.design_ref, select_nodes("n2")) == ["n2"]
        assert client.get_nodes_for_filter(site.design_ref, select_nodes()) == []
        task = client.wait(client.create_task(site.design_ref, "prepare_nodes", select_nodes(["n1"]))["task_id"])
        assert has_succeeded(task)
        (subtask_id,) = task["subtask_id_list"]
        tree = client.get_task(task["task_id"], builddata=True, subtaskerrors=True, layers=-1)
        assert tree["subtask_errors"] == {}
        assert tree[subtask_id]["build_data"] == client.get_task_build_data(subtask_id)
        assert client.get_node_build_data("n1")[0]["task_id"] == subtask_id
        assert [node["hostname"] for node in client.get_nodes()] == ["n1"]
        assert len(client.get_tasks()) == 2
        assert client.get_events(limit=1)[0]["id"] == 1
        client.delete_tasks(0)
        assert client.get_tasks() == []
        with pytest.raises(ClientError) as invalid:
            client.validate_design(f"{site.design_ref}.missing")
        assert (invalid.value.status_code, invalid.value.body["details"]["errorCount"]) == (400, 1)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(401, ClientUnauthorizedError), (403, ClientForbiddenError), (404, ClientError), (500, ClientError)],
)
def test_an_error_carries_its_status_and_cause(status, kind):
    with scripted((status, {"message": "why\x1b[2J"})) as (client, _), pytest.raises(kind) as caught:
        client.get_nodes()
    assert (caught.value.status_code, caught.value.message) == (status, f"why [2J (HTTP {status})")


def test_a_401_is_followed_by_one_new_login():
    tokens = iter("abc")
    login = {"auth_gen": lambda: [("X-Auth-Token", next(tokens))]}
    with scripted((401,), **login) as (client, got), pytest.raises(ClientUnauthorizedError):
        client.get_nodes()
    assert [headers["X-Auth-Token"] for headers in got] == ["a", "b"]


def test_a_redirect_is_not_followed():
    with scripted((302, {}, {"Location": "/elsewhere"}), (200, {})) as (client, got), pytest.raises(ClientError):
        client.create_task("file:///d", "verify_site")
    assert len(got) == 1


def test_a_wait_outlasts_an_outage_and_nothing_else():
    with scripted(RUNNING, (503,), (502,), COMPLETE) as (client, _):
        assert client.wait("t", poll_interval=0.001)["status"] == "complete"
    for failure, patience in (((503,), 0), ((404,), 300)):
        with scripted(RUNNING, failure) as (client, _), pytest.raises(ClientError):
            client.wait("t", poll_interval=0.001, outage_seconds=patience)
    with scripted(RUNNING) as (client, _), pytest.raises(WaitTimeoutError, match="task t is still running"):
        client.wait("t", timeout=0.01)


def test_a_service_that_is_gone():
    with scripted(RUNNING) as (client, _):
        pass
    with pytest.raises(UnreachableError, match="Connection refused"):
        client.wait("t")


def test_only_the_origin_of_a_url_counts():
    assert DrydockSession.from_url("https://[::1]:9/api/v1.0").base_url == "https://[::1]:9/api/"
