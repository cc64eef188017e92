import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from drydock.design.templates import assets, sandbox
from drydock.design.templates.assets import render_assets
from drydock.design.templates.rendering import ActionVariables, render_template
from drydock.net.limits import OutOfTimeError, time_limit
from drydock.objects.errors import DrydockError, TransientError
from tests.support.site_documents import design_with

ACTION = ActionVariables("id", "key", "http://127.0.0.1/report", "file:///a b.yaml")
ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


def rendered(*listed, fetch=None):
    site = design_with({"BootAction/hello assets": list(listed)}).site
    return render_assets(site, site.nodes["n1"], {"hello": ACTION}, fetch)


def test_assets_pass_through_their_pipelines():
    template = base64.b64encode(b"{{ node.network.default.ip }} {{ action.action_id }}\n").decode()
    result = rendered(
        {"type": "file", "path": "/a", "data": template, "data_pipeline": ["base64_decode", "utf8_decode", "template"]},
        {"type": "unit", "path": "/b.service", "permissions": "0644", "data": "{{ as it is }}"},
        {"type": "pkg_list", "data": {"jq": None}},
        {
            "type": "pkg_list",
            "location": "file:///{{ action.design_ref | urlencode }}",
            "location_pipeline": ["template"],
        },
        fetch={"file:///file%3A///a%20b.yaml": b"curl: 7.10"}.__getitem__,
    )
    assert [(f.path, f.mode, f.content) for f in result.files] == [("/a", 0o600, b"198.51.100.11 id")]
    assert [(f.path, f.mode, f.content) for f in result.units] == [("/b.service", 0o644, b"{{ as it is }}")]
    assert result.packages == {"jq": None, "curl": "7.10"}


@pytest.mark.parametrize(("content", "expected"), [(b"[jq]", "maps each package"), (b"-y: 1", "not a package name")])
def test_a_fetched_package_list_is_checked(content, expected):
    with pytest.raises(DrydockError, match=expected):
        rendered({"type": "pkg_list", "location": "file:///a"}, fetch=lambda _: content)


def test_a_passing_fault_stays_one_and_names_the_asset():
    def fetch(_):
        raise TransientError("HTTP 503")

    with pytest.raises(TransientError, match="boot action hello, asset /a: HTTP 503"):
        rendered({"type": "file", "path": "/a", "location": "file:///a"}, fetch=fetch)


def test_an_asset_past_the_limit_is_refused():
    with pytest.raises(DrydockError, match="larger than the limit of 16 MiB"):
        rendered(
            {"type": "file", "path": "/a", "location": "file:///a"}, fetch=lambda _: bytes(assets.MAX_ASSET_BYTES + 1)
        )


def test_an_undefined_name_renders_as_nothing_and_is_logged(caplog):
    asset = {"type": "file", "path": "/a", "location": "file:///a", "data_pipeline": ["template"]}
    assert rendered(asset, fetch=lambda _: b"<{{ node.rack }}>").files[0].content == b"<>"
    assert "'rack', which is undefined" in caplog.text


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ node.__class__ }}", "is unsafe"),
        ("{{ node.clear() }}", "is unsafe"),
        ("{% include 'other' %}", "no loader"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "RecursionError"),
        ("{{ 'a' * 10**10 }}", "more memory than the limit of 512 MiB"),
        ("{% for a in range(99999) %}{{ 'a' * 999 }}{% endfor %}", "output is longer than the limit"),
    ],
)
def test_a_template_stays_inside_the_sandbox(template, expected):
    with pytest.raises(DrydockError, match=expected):
        render_template(template, {"node": {}})
    assert render_template("{{ a }}", {"a": "still working"}) == ("still working", [])


def test_an_endless_template_or_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_CPU_SECONDS", 0.1)
    (finding,) = design_with({"BootAction/hello assets 0 data": ENDLESS}).errors
    assert "it ran for longer than the limit of 0.1 s" in finding.message
    with pytest.raises(sandbox.LimitError):
        sandbox.run("replace", pattern="(a+)+b", replacement="", texts=["a" * 60])


def test_no_template_starts_after_the_callers_time_is_up():
    with time_limit(0), pytest.raises(OutOfTimeError):
        render_template("", {})


def test_each_thread_gets_its_own_reply():
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(lambda n: render_template("{{ n }}", {"n": n})[0], range(200)))
    assert outputs == [str(n) for n in range(200)]
