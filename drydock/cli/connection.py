"""Finds the service and a token for it, from the global flags or else from this host's configuration."""

import functools
import getpass
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import click

from drydock.cli.options import config_option
from drydock.client import ClientError, ClientUnauthorizedError, DrydockClient, DrydockSession
from drydock.client.keystone import KeystoneLogin
from drydock.objects.errors import DrydockError

_LOGIN_FLAGS = ("auth_url", "username", "password", "project_name", "user_domain_name", "project_domain_name")


class LoginError(click.ClickException):
    exit_code = 2


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--config-file`, and call it with a `DrydockClient` as its first argument."""

    @config_option
    @functools.wraps(command)
    def connected(config_files: tuple[str, ...], **arguments: Any) -> None:
        flags = click.get_current_context().find_root().params
        if flags["debug"]:
            # It logs each request's line and status, and no header.
            logging.basicConfig(format="%(message)s")
            logging.getLogger("urllib3").setLevel(logging.DEBUG)
        try:
            session, advice = _session(flags, config_files)
        except ClientError as error:
            raise LoginError(str(error)) from error
        try:
            with DrydockClient(session) as client:
                command(client, **arguments)
        except ClientUnauthorizedError as error:
            raise LoginError(f"{error}: {advice}") from error

    return connected


def design_ref_of(client: DrydockClient, design: str, site: str | None) -> str:
    """A URL is left for the service to fetch. A path, or a site of a repository, is read here and uploaded."""
    if "://" in design and site is None:
        return design
    # Slow to import, and most commands do without.
    from drydock.cli.design import load_design
    from drydock.design.compile.snapshot import as_yaml

    loaded = load_design(design, site)
    if loaded.errors:
        raise loaded.invalid()
    return client.upload_design(as_yaml(loaded.documents, loaded.secrets))


def _session(flags: dict[str, Any], config_files: Sequence[str]) -> tuple[DrydockSession, str]:
    """Also return what to tell the user if the service answers 401."""
    url, token = flags["url"], flags["os_token"]
    options: dict[str, Any] = {"verify": flags["os_cacert"] or True}
    with suppress(OSError, KeyError):
        options["end_user"] = getpass.getuser()
    if flags["os_auth_url"] and not (url and token):
        if not token and not (flags["os_username"] and flags["os_password"]):
            raise LoginError("--os_auth_url needs --os_token, or --os_username and --os_password")
        login = KeystoneLogin(options["verify"], token=token, **{name: flags[f"os_{name}"] for name in _LOGIN_FLAGS})
        session = DrydockSession.from_url(url or login.service_url(), token, auth_gen=login, verify=options["verify"])
        return session, "the service did not accept Keystone's token"
    if url and token:
        return DrydockSession.from_url(url, token, **options), "the service did not accept the token in --os_token"
    return _local_session(url, token, config_files, options)


def _local_session(
    url: str | None, token: str | None, config_files: Sequence[str], options: dict[str, Any]
) -> tuple[DrydockSession, str]:
    from drydock.config.listeners import Listeners
    from drydock.config.loading import admin_token_file, load_config

    advice = "give a token with --os_token or $OS_TOKEN, or log in to Keystone with --os_auth_url"
    try:
        conf = load_config(config_files)
        listeners = Listeners.of(conf)
    except DrydockError as error:
        if url and not config_files:
            return DrydockSession.from_url(url, **options), advice
        raise LoginError(f"{error}. Without the configuration, give --url and --os_token") from error
    local = listeners.api.from_here
    asked = DrydockSession.from_url(url or listeners.api_url, token, **options)
    # This host's admin token goes to this host's service, and to no other.
    if _place(asked.host, asked.port) != _place(local.host, local.port):
        return asked, advice
    if listeners.auth == "token" and not token:
        path = admin_token_file(conf)
        try:
            token = path.read_text().strip()
            advice = f"the service did not accept {path}. If it runs with --config-file, give the same here"
        except (OSError, UnicodeError) as error:
            advice = f"cannot read {path} ({getattr(error, 'strerror', 'not text')}); {advice}"
    return DrydockSession.from_url(url or listeners.api_url, token, **options), advice


def _place(host: str, port: int | None) -> tuple[str, int | None]:
    return "127.0.0.1" if host == "localhost" else host, port
