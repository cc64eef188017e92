"""A node's `oob` names a driver, a Redfish node can log in, and a credential is given in one valid way."""

import re
from collections.abc import Iterator
from functools import partial

from drydock.design.compile.rules.bmc.bmcs import login_faults, mac_faults
from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, node_id
from drydock.design.credentials import check_file_name, check_variable_name
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.net.tls import VERSIONS, is_cipher_list
from drydock.objects.errors import DrydockError
from drydock.objects.findings import Level
from drydock.objects.hosts import CONSOLE_WAYS, CREDENTIAL_KEYS, OLD_CREDENTIAL_KEYS, OOB_KEYS, PRIVILEGE_LEVELS
from drydock.objects.site import Node

_BUILT_IN = ("ipmi", "redfish", "libvirt", "manual")
_FLAGS = ("true", "yes", "on", "false", "no", "off")


def check(scope: Scope) -> Iterator[Fault]:
    for node in scope.site.nodes.values():
        if node.bmc.type == "redfish":
            yield from login_faults(node)
    yield from scope.each_node(partial(_settings, scope), "oob")
    yield from scope.each_node(_credential, "oob")
    yield from scope.each_node(_privilege_level, "oob")
    yield from scope.each_node(_console, "oob")
    yield from mac_faults(scope)


def _settings(scope: Scope, node: Node) -> Iterator[Fault]:
    """No message quotes a value but the type and the network: any other may be a misplaced password."""
    identity, driver, settings = node_id(node.name), node.bmc.type, node.bmc.settings
    if driver is None:
        yield Fault(identity, ("oob",), "oob.type is not set, so the node's power cannot be controlled", Level.WARNING)
    elif driver not in _BUILT_IN:
        detail = f"{quoted(driver)} is not a built-in driver, so it needs a plugin{did_you_mean(driver, _BUILT_IN)}"
        yield Fault(identity, ("oob", "type"), detail, Level.WARNING)
    if problem := scope.missing("Network", settings.get("network")):
        yield Fault(identity, ("oob", "network"), problem, error_if(driver in ("ipmi", "redfish")))
    port = settings.get("port")
    if port is not None and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        yield Fault(identity, ("oob", "port"), "it must be a number from 1 to 65535")
    for key in ("use_ssl", "verify", "virtual_media", "tls_legacy_renegotiation"):
        if driver == "redfish" and settings.get(key, "true").lower() not in _FLAGS:
            yield Fault(identity, ("oob", key), "it must be true or false")
    if driver == "redfish" and (ciphers := settings.get("tls_ciphers")) and not is_cipher_list(ciphers):
        detail = "it selects no cipher: give an OpenSSL cipher list, such as DEFAULT"
        yield Fault(identity, ("oob", "tls_ciphers"), detail, Level.WARNING)
    if driver == "redfish" and (version := settings.get("tls_min_version")) and version not in VERSIONS:
        yield Fault(identity, ("oob", "tls_min_version"), f"it must be one of {', '.join(VERSIONS)}", Level.WARNING)
    for key, value in settings.items():
        if key not in OOB_KEYS and driver in (*_BUILT_IN, None) and (hint := did_you_mean(key, OOB_KEYS)):
            yield Fault(identity, ("oob", key), f"no built-in driver reads this key{hint}", Level.WARNING)
        if not value.isprintable():
            detail = "the value holds a line break or another control character"
            yield Fault(identity, ("oob", key), detail, error_if(key in OOB_KEYS and key not in ("credential", "mac")))


def _console(node: Node) -> Iterator[Fault]:
    forms = {
        "console": ("|".join(CONSOLE_WAYS), f"one of {', '.join(CONSOLE_WAYS)}"),
        "console_port": ("[1-9][0-9]{0,4}", "a port's number"),
        "ssh_fingerprint": ("SHA256:[A-Za-z0-9+/]{43}=?", "SHA256: and 43 characters, as `ssh-keygen -l` prints it"),
    }
    for key, (pattern, form) in forms.items() if node.bmc.type in _BUILT_IN else ():
        if key in node.bmc.settings and not re.fullmatch(pattern, node.bmc.settings[key]):
            yield Fault(node_id(node.name), ("oob", key), f"it must be {form}", Level.WARNING)


def _privilege_level(node: Node) -> Iterator[Fault]:
    if node.bmc.type == "ipmi" and (level := node.bmc.settings.get("privilege_level")) is not None:
        identity, path = node_id(node.name), ("oob", "privilege_level")
        if level.upper() not in PRIVILEGE_LEVELS:
            yield Fault(identity, path, f"it must be one of {', '.join(PRIVILEGE_LEVELS)}")
        elif level.upper() == "USER":
            yield Fault(identity, path, "at this level the power can be read, but not switched", Level.WARNING)


def _credential(node: Node) -> Iterator[Fault]:
    identity, settings = node_id(node.name), node.bmc.settings
    for keys in (CREDENTIAL_KEYS, OLD_CREDENTIAL_KEYS):
        if len(given := [key for key in keys if key in settings]) > 1:
            yield Fault(identity, ("oob", given[1]), f"give only one of {' and '.join(given)}")
        for key in given:
            try:
                if key.endswith("_env"):
                    check_variable_name(settings[key], key)
                elif key.endswith("_file"):
                    check_file_name(settings[key], key)
            except DrydockError as error:
                yield Fault(identity, ("oob", key), str(error))


RULE = Rule("DD5008", "Out-of-band Access", "Name a driver in oob.type and give it the settings that it needs.", check)
