import base64
import json
import subprocess

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from drydock.cli.main import main
from drydock.objects.erasure.certificates import PublicKey, sign, signed_bytes

KEY = Ed25519PrivateKey.generate()
PEM = PublicKey(KEY.public_key()).pem
RECORD = {"node": "n1", "erase": "clear", "requested_by": "Zoë"}
SIGNED = json.dumps(sign(RECORD, KEY))


def verify(directory, text, pem=PEM, *flags):
    (directory / "certificate.json").write_text(text)
    (directory / "site.pem").write_text(pem)
    arguments = [str(directory / "certificate.json"), "--key", str(directory / "site.pem"), *flags]
    return CliRunner().invoke(main, ["certificate", "verify", *arguments], catch_exceptions=False)


def test_a_certificate_outlives_its_task_its_node_and_the_service(site, drydock, tmp_path):
    destroy = ("task", "create", site.design_ref, "-a", "destroy_nodes", "--block")
    assert "contradicts" in drydock(*destroy, "-n", "n1", "--erase", "purge", "--full-erase", status=1).output
    site.post("destroy_nodes", "n2")
    drydock(*destroy, "-n", "n1", "--erase", "purge")
    assert drydock("node", "certificate", "n1", "--json").stderr == ""
    site.succeed("destroy_nodes", "n1", "n2")
    assert "has no certificate" in drydock("node", "certificate", "n2", status=1).output
    assert "came later" in drydock("node", "certificate", "n1").stderr

    drydock("task", "delete", "--days", "0")
    drydock("node", "forget", "n1")
    assert site.get("/tasks") == []
    shown = drydock("node", "certificate", "n1").stdout
    assert all(disk.serial in shown for disk in site.machines["n1"].disks.values())
    text, pem = drydock("node", "certificate", "n1", "--json").stdout, drydock("certificate", "key").stdout
    assert drydock.json("node", "certificate", "n1", "--all", "--json") == [json.loads(text)]

    site.stop()
    result = verify(tmp_path, text, pem)
    assert (result.exit_code, result.stdout) == (0, f"{shown}The signature is valid.\n")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (SIGNED.replace("clear", "purge"), "has been altered"),
        (SIGNED.replace("{", '{"approved": true, ', 1), "has been altered"),
        (SIGNED.replace('"node"', '"erase": "purge", "node"'), "a key twice"),
        (json.dumps(sign(RECORD, Ed25519PrivateKey.generate())), "names the key"),
        *((text, "is no certificate") for text in ("", "[]", "null", SIGNED[:-5], "[" * 10**5)),
    ],
    ids=range(9),
)
def test_anything_but_what_the_key_signed_is_refused(tmp_path, text, fault):
    result = verify(tmp_path, text)
    assert result.exit_code == 1
    assert fault in result.output


def test_layout_does_not_matter_and_the_key_must_be_one(tmp_path):
    assert verify(tmp_path, json.dumps(json.loads(SIGNED), indent=2, sort_keys=True), PEM, "--json").exit_code == 0
    assert "no Ed25519 public key" in verify(tmp_path, SIGNED, SIGNED).output


def test_openssl_verifies_the_signature(tmp_path):
    (tmp_path / "site.pem").write_text(PEM)
    (tmp_path / "signed").write_bytes(signed_bytes(RECORD))
    (tmp_path / "signature").write_bytes(base64.b64decode(json.loads(SIGNED)["signature"]["value"]))
    command = "openssl pkeyutl -verify -pubin -inkey site.pem -rawin -in signed -sigfile signature"
    assert subprocess.run(command.split(), cwd=tmp_path, capture_output=True).returncode == 0
