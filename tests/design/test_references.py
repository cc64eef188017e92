import base64
from types import SimpleNamespace

import pytest

from drydock.design.limits import MAX_BYTES
from drydock.design.read import references
from drydock.design.read.references import FileAccess, Resolver, as_reference
from drydock.objects.errors import BusyError, DrydockError, TransientError
from tests.support.loopback import serving


@pytest.fixture
def root(tmp_path):
    for name in ("root/a b.yaml", "root/state/key.yaml", "outside/b.yaml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    return tmp_path / "root"


@pytest.fixture
def resolver(root):
    return Resolver(FileAccess([root], private=[root / "state"]))


def test_a_path_with_a_space_is_read(root, resolver):
    assert resolver.read(as_reference(str(root / "a b.yaml"))) == b"root/a b.yaml"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("../outside/b.yaml", "outside .design. file_roots"),
        ("%2e%2e/outside/b.yaml", "outside .design. file_roots"),
        ("out/b.yaml", "outside .design. file_roots"),
        ("state/key.yaml", "the service's own state"),
        ("key", "the service's own state"),
        ("missing.yaml", "No such file"),
        ("", "not a regular file"),
    ],
)
def test_a_file_that_may_not_or_cannot_be_read_is_named(root, resolver, path, expected):
    (root / "out").symlink_to("../outside")
    (root / "key").symlink_to("state/key.yaml")
    with pytest.raises(DrydockError, match=expected):
        resolver.read(f"file://{root}/{path}")


def test_a_directory_gives_its_design_files_through_links(root, resolver):
    (root / ".store").mkdir()
    (root / ".store/c.YML").write_text("")
    (root / "linked").symlink_to(".store")
    (root / "loop").symlink_to(".")
    (root / "nodes.json").write_text('{"schema": "drydock/Rack/v1"}')
    (root / "other.json").write_text("{}")
    (root / "notes.txt").write_text("")
    names = [file.name.removeprefix(f"{root}/") for file in resolver.design_files(root.as_uri())]
    assert names == ["a b.yaml", "linked/c.YML", "nodes.json"]


@pytest.mark.parametrize("target", ["../outside", "../outside/b.yaml"])
def test_a_link_out_of_a_directory_is_refused(root, resolver, target):
    (root / "link.yaml").symlink_to(target)
    with pytest.raises(DrydockError, match="file_roots"):
        resolver.design_files(root.as_uri())


def test_limits_on_files(root, resolver, monkeypatch):
    with (root / "huge.yaml").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(DrydockError, match="larger than the limit of 64 MiB"):
        resolver.design_files(root.as_uri())
    monkeypatch.setattr(references, "MAX_FILES", 2)
    with pytest.raises(DrydockError, match="more than the limit of 2 files"):
        resolver.design_files(root.as_uri())


@pytest.mark.parametrize("reference", ["site.yaml", "ftp://127.0.0.1/a", "file://relative/a", "http://[bad"])
def test_a_malformed_reference_is_a_lasting_fault(resolver, reference):
    with pytest.raises(DrydockError) as caught:
        resolver.read(reference)
    assert not isinstance(caught.value, TransientError)


@pytest.mark.parametrize(
    ("status", "fault"), [(404, DrydockError), (500, TransientError), (503, BusyError), (429, BusyError)]
)
def test_a_failed_download_gives_the_status_and_no_secret(resolver, status, fault):
    logins = []

    def service(exchange):
        logins.append(base64.b64decode(exchange.headers["Authorization"].split()[1]))
        exchange.reply(status, {})

    with serving(service) as port, pytest.raises(DrydockError, match=f"HTTP {status}") as caught:
        resolver.read(f"http://user:secret@127.0.0.1:{port}/site?token=secret")
    assert (type(caught.value), logins) == (fault, [b"user:secret"])
    assert "secret" not in str(caught.value)


def test_a_download_is_bounded_in_time_and_size(monkeypatch):
    with serving(lambda exchange: exchange.trickle()) as port, pytest.raises(TransientError):
        Resolver(FileAccess([]), call_seconds=0.2).read(f"http://127.0.0.1:{port}/")
    monkeypatch.setattr(references, "MAX_BYTES", 5)
    with (
        serving(lambda exchange: exchange.reply(200, "long text")) as port,
        pytest.raises(DrydockError, match="larger"),
    ):
        Resolver(FileAccess([])).read(f"http://127.0.0.1:{port}/")


@pytest.mark.parametrize(
    ("scheme", "statuses", "tokens"),
    [("http", [404], [None]), ("deckhand+http", [401, 404], ["old", "new"]), ("promenade+http", [302], ["old"])],
)
def test_the_token_goes_only_to_services_is_renewed_once_and_follows_no_redirect(scheme, statuses, tokens):
    seen = []

    def service(exchange):
        seen.append(exchange.headers["X-Auth-Token"])
        exchange.reply(statuses[len(seen) - 1], headers={"Location": "/elsewhere"})

    account = SimpleNamespace(token_for=lambda url, rejected=None: "new" if rejected else "old")
    with serving(service) as port, pytest.raises(DrydockError, match=f"HTTP {statuses[-1]}"):
        Resolver(FileAccess([]), account).read(f"{scheme}://127.0.0.1:{port}/")
    assert seen == tokens
