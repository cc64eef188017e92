import re
from importlib import resources

import falcon.testing
import pytest

from drydock.api.errors import answer_error
from drydock.api.web_page import Files

FILES = {file.name: file.read_text() for file in (resources.files("drydock.api") / "ui").iterdir()}


@pytest.fixture(scope="module")
def client():
    app = falcon.App()
    app.add_error_handler(Exception, answer_error)
    app.add_route("/ui/{file}", Files())
    return falcon.testing.TestClient(app)


def test_the_page_needs_no_token_and_has_one_address(open_site):
    site = open_site(1)
    reply = site.http.get(f"{site.url}/ui", timeout=30)
    assert (reply.url, reply.text) == (f"{site.url}/ui/", FILES["index.html"])


@pytest.mark.parametrize("name", FILES)
def test_each_file_is_served_under_the_policy_and_can_be_cached(client, name):
    reply = client.get(f"/ui/{name}")
    assert (reply.status_code, reply.text) == (200, FILES[name])
    sources = {word for part in reply.headers["Content-Security-Policy"].split(";") for word in part.split()[1:]}
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert sources == {"'none'", "'self'", "'script'"}
    assert client.get(f"/ui/{name}", headers={"If-None-Match": reply.headers["ETag"]}).status_code == 304


@pytest.mark.parametrize("name", ["absent.js", "..", "%2e%2e%2fapp.py", "%00"])
def test_nothing_else_is_served(client, name):
    assert client.get(f"/ui/{name}").status_code == 404


def test_the_files_name_only_each_other_and_none_is_left_over():
    reference = re.compile(r'(?:src=|href=|} from )"(?:\./)?([^"#]+)"')
    named = {name for text in FILES.values() for name in reference.findall(text)}
    assert named == FILES.keys() - {"index.html"}


def test_no_script_turns_text_into_markup():
    """Not every browser enforces the policy's rule against it."""
    sinks = re.compile(r"(inner|outer|Adjacent)HTML|document\.write|DOMParser|ContextualFragment|srcdoc")
    assert [name for name, text in FILES.items() if sinks.search(text)] == []
