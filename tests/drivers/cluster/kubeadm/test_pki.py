"""The certificates of a rotation, judged by OpenSSL."""

import subprocess

import pytest
from cryptography import x509

from drydock.drivers.cluster.kubeadm import pki
from tests.support.programs import program

FIRST = pki.new_secrets()


def rotated(secrets):
    return pki.without_old_authorities(pki.with_next_authorities(secrets))


@pytest.fixture
def verifies(tmp_path):
    def verify(certificate, authority, chain):
        for name, text in {"leaf": certificate, "authority": authority, "chain": chain}.items():
            (tmp_path / name).write_text(text)
        command = [program("openssl"), "verify", "-trusted", "authority", "-untrusted", "chain", "leaf"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

    return verify


def test_an_old_authority_vouches_for_its_successors_and_never_the_reverse(verifies):
    second = rotated(FIRST)
    third = rotated(second)
    newest, chain = pki.kubelet_login(third, "n1"), third["ca-chain.crt"]
    assert [verifies(newest, one["ca.crt"], chain) for one in (FIRST, second, third)] == [True] * 3
    retired = third[pki.RETIRED_LOGIN]
    assert [verifies(retired, one["ca.crt"], chain + second["ca.crt"]) for one in (second, third)] == [True, False]


def test_no_old_key_outlives_a_rotation_and_no_file_is_made_of_a_key_that_is_not_in_use():
    rotating = pki.with_next_key_trusted(pki.with_next_authorities(FIRST))
    keys = {text for path, text in FIRST.items() if path.endswith(".key")}
    assert {text for text in pki.control_plane_files(rotating).values() if "PRIVATE" in text} == keys
    finished = pki.without_old_authorities(rotating)
    assert keys & set(finished.values()) == {FIRST["sa.key"]}
    assert sum("PRIVATE" in text for text in pki.control_plane_files(finished).values()) == len(keys)


@pytest.mark.filterwarnings("ignore:Attribute's length")
def test_a_kubelet_with_a_long_name_gets_a_certificate():
    certificate = x509.load_pem_x509_certificate(pki.kubelet_login(FIRST, "n" * 63).encode())
    assert certificate.subject.rfc4514_string() == f"CN=system:node:{'n' * 63},O=system:nodes"
