import pytest

from drydock.design.credentials import MAX_SECRET_BYTES, SecretSource
from drydock.objects.errors import DrydockError
from drydock.objects.site import Bmc

FILES = {
    "bmc": b"\xef\xbb\xbf hunter2\r\n",
    "empty": b"\n",
    "binary": b"hunter2\xff",
    "huge": bytes(MAX_SECRET_BYTES + 1),
}


@pytest.fixture
def credential(tmp_path):
    directory = tmp_path / "secrets"
    directory.mkdir()
    for name, content in FILES.items():
        (directory / name).write_bytes(content)
    (tmp_path / "key").write_text("hunter2")
    (directory / "link").symlink_to("../key")
    source = SecretSource(directory, {"DRYDOCK_SECRET_BMC": "hunter2", "OS_PASSWORD": "hunter2"})
    return lambda **oob: source.resolve(Bmc("ipmi", None, oob)).settings["credential"]


def test_a_credential_is_given_or_named(credential):
    assert credential(credential="plain") == "plain"
    assert credential(credential_env="DRYDOCK_SECRET_BMC") == "hunter2"
    assert credential(credential_file="bmc") == " hunter2"


@pytest.mark.parametrize(
    ("key", "name", "expected"),
    [
        ("credential_env", "OS_PASSWORD", "starts with DRYDOCK_SECRET_"),
        ("credential_env", "hunter2", "starts with DRYDOCK_SECRET_"),
        ("credential_env", "DRYDOCK_SECRET_OTHER", "empty or not set"),
        ("credential_file", "../key", "without '..'"),
        ("credential_file", "/key", "must be a path relative to"),
        ("credential_file", "link", "is outside"),
        ("credential_file", "missing", "is not a file"),
        ("credential_file", "empty", "is empty"),
        ("credential_file", "binary", "is not UTF-8"),
        ("credential_file", "huge", "is larger than"),
    ],
)
def test_only_what_was_set_aside_can_be_named(credential, key, name, expected):
    with pytest.raises(DrydockError, match=expected) as caught:
        credential(**{key: name})
    assert "hunter2" not in str(caught.value)


def test_a_file_needs_a_secrets_directory():
    with pytest.raises(DrydockError, match="secrets_dir, which is not set"):
        SecretSource(None, {}).resolve(Bmc("ipmi", None, {"credential_file": "bmc"}))
