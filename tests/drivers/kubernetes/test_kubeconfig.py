import base64

import pytest
import yaml

from drydock.drivers.kubernetes import kubeconfig
from drydock.drivers.kubernetes.direct import DirectDriver
from drydock.objects.errors import BusyError, ConfigurationError, DrydockError
from tests.support.kubernetes import write_kubeconfig
from tests.support.loopback import self_signed, serving
from tests.support.plugins import build_driver


class Recorder(list):
    def __call__(self, exchange):
        self.append(exchange.headers["Authorization"])
        exchange.reply(200, {"kind": "Node", "metadata": {"name": "n1", "uid": "1"}})


def driver_for(path):
    return build_driver(DirectDriver, f"[kubernetes_driver]\nkubeconfig = {path}")


def inline(path):
    return base64.b64encode(path.read_bytes()).decode()


@pytest.mark.parametrize("is_inline", [True, False])
def test_a_client_certificate_is_presented(tmp_path, is_inline):
    server, client, seen = self_signed(tmp_path), self_signed(tmp_path, "client"), Recorder()

    def entries(files):
        return (
            {f"{k}-data": inline(v) for k, v in files.items()} if is_inline else {k: v.name for k, v in files.items()}
        )

    with serving(seen, server, client_ca=client.path) as port:
        cluster = {"server": f"https://127.0.0.1:{port}"} | entries({"certificate-authority": server.path})
        user = entries({"client-certificate": client.path, "client-key": client.key_path})
        driver_for(write_kubeconfig(tmp_path, cluster, user)).set_labels("n1", {"a": "b"})
    assert seen == [None, None]


def test_the_token_reaches_no_untrusted_server(tmp_path):
    with serving(seen := Recorder(), self_signed(tmp_path)) as port:
        cluster = {"server": f"https://127.0.0.1:{port}"}
        with pytest.raises(DrydockError, match="certificate"):
            driver_for(write_kubeconfig(tmp_path, cluster, {"token": "t"})).set_labels("n1", {})
        assert seen == []
        cluster["insecure-skip-tls-verify"] = True
        with pytest.warns(Warning, match="Unverified"):
            driver_for(write_kubeconfig(tmp_path, cluster, {"token": "t"})).set_labels("n1", {})
    assert seen == ["Bearer t"] * 2


def test_a_pods_token_is_read_anew_for_each_call(tmp_path, monkeypatch):
    with serving(seen := Recorder(), self_signed(tmp_path, "ca")) as port:
        monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT_DIR", tmp_path)
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(port))
        driver = build_driver(DirectDriver)
        for token in ("first", "second"):
            (tmp_path / "token").write_text(f"{token}\n")
            driver.set_labels("n1", {})
    assert seen == ["Bearer first"] * 2 + ["Bearer second"] * 2


def test_outside_a_pod_a_kubeconfig_is_asked_for(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    with pytest.raises(ConfigurationError, match="kubeconfig"):
        build_driver(DirectDriver)


@pytest.mark.parametrize(
    ("cluster", "user", "cause"),
    [
        ({"server": "http://k.example"}, {}, "https://"),
        ({}, {"exec": {"command": "login"}}, "exec is not supported"),
        ({"certificate-authority": "absent.crt"}, {}, "absent.crt"),
        ({"certificate-authority-data": "bm8="}, {}, "certificate"),
    ],
)
def test_an_unusable_kubeconfig_stops_the_start(tmp_path, cluster, user, cause):
    with pytest.raises(ConfigurationError, match=cause):
        driver_for(write_kubeconfig(tmp_path, {"server": "https://k.example"} | cluster, user))


@pytest.mark.parametrize("text", ["", "token: secret: [", "- secret", yaml.safe_dump({"current-context": "gone"})])
def test_a_malformed_kubeconfig_is_not_quoted(tmp_path, text):
    (tmp_path / "config").write_text(text)
    with pytest.raises(ConfigurationError, match="kubeconfig") as caught:
        driver_for(tmp_path / "config")
    assert "secret" not in str(caught.value).replace(str(tmp_path), "")


def test_a_busy_api_server_is_given_the_time_that_it_asks_for(tmp_path):
    def busy(exchange):
        exchange.reply(429, {"message": "Too many."}, {"Retry-After": "3"})

    with serving(busy, self_signed(tmp_path)) as port:
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "server.crt"}
        driver = driver_for(write_kubeconfig(tmp_path, cluster, {"token": "t"}))
        with pytest.raises(BusyError, match="Too many") as caught:
            driver.set_labels("n1", {})
    assert caught.value.retry_after == 3
