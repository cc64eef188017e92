"""Finds the account that we are logged in with, and changes its password."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from drydock.drivers.accounts.interface import PasswordChangeRequiredError, WrongPasswordError
from drydock.drivers.binding import WrongMachineError
from drydock.drivers.oob.redfish.replies import Document, RefusedError, link, member, text
from drydock.drivers.oob.redfish.service import Service
from drydock.objects.errors import DrydockError, TransientError

_ACCOUNTS = "/redfish/v1/AccountService/Accounts"
_NAMED_ACCOUNT = re.compile(rf"{_ACCOUNTS}/[\w-]+(\.[\w-]+)*", re.I)
# OpenBMC names an account after its user. All three are from github.com/NVIDIA/bare-metal-manager-core.
_FACTORY_IDS = {"lenovo": "1", "ami": "2"}
_NOT_OURS = (403, 404, 405)


def announced_serial(root: Document) -> str | None:
    """An iDRAC's root has the service tag. An iLO's has its host name, which is ILO and the serial from the factory.

    Both are in tests/mockups of github.com/NVIDIA/libredfish.
    """
    managers = member(root, "Oem", "Hpe", "Manager")
    name = text(managers[0], "HostName") if isinstance(managers, list) and managers else None
    serial = name[3:] if name and name.upper().startswith("ILO") else text(root, "Oem", "Dell", "ServiceTag")
    return serial if serial and re.fullmatch(r"[\w-]{1,64}", serial, re.ASCII) else None


def set_password(service: Service, account: str, new: str) -> None:
    """Raise if the BMC refuses. That it accepts proves nothing: only a login with the new password does."""
    try:
        settings = service.get_if_present(link(service.root, "AccountService"))
        if settings is None:
            raise DrydockError("its Redfish service has no AccountService, so the password must be changed by hand")
        _check_length(settings, new)
        path, etag = _own_account(service, link(settings, "Accounts"), account)
    except PasswordChangeRequiredError as demand:
        _change_unseen(service, account, new, str(demand))
    else:
        _patch(service, path, new, etag)


def _check_length(settings: Document, new: str) -> None:
    """A BMC that cut the password short would be left with one that nobody knows."""
    least, most = (member(settings, f"{end}PasswordLength") for end in ("Min", "Max"))
    if isinstance(least, int) and len(new) < least:
        raise DrydockError(f"it wants a password of at least {least} characters, and the credential is shorter")
    if isinstance(most, int) and 0 < most < len(new.encode()):
        raise DrydockError(f"it takes a password of at most {most} characters, and the credential is longer")


def _own_account(service: Service, accounts: str | None, account: str) -> tuple[str, str | None]:
    """Return its path and ETag. Most of an iDRAC's sixteen slots are blank, and other people's may be closed to us."""
    for path in service.members(accounts):
        if text(document := _read_if_allowed(service, path), "UserName") == account:
            return path, text(document, "@odata.etag")
    raise DrydockError(f"it lists no account named {account!r}. A directory's account is changed in the directory")


def _change_unseen(service: Service, account: str, new: str, demand: str) -> None:
    """Until its password is changed, an account may list nothing and change no other, so a wrong guess is refused."""
    refusals = []
    for path in dict.fromkeys(_guesses(service.root, account, demand)):
        document = _read_if_allowed(service, path)
        if document.get("UserName", account) != account:
            continue
        try:
            return _patch(service, path, new, text(document, "@odata.etag"))
        except (WrongPasswordError, TransientError):
            raise
        except DrydockError as error:
            if isinstance(error, RefusedError) and error.status not in _NOT_OURS:
                raise
            refusals.append(error)
    said = f": {refusals[0]}" if refusals else ""
    raise DrydockError(f"it demands a new password, but no account at the usual paths takes one{said}")


def _guesses(root: Document, account: str, demand: str) -> Iterator[str]:
    """The standard has the demand name the account, but not every BMC does."""
    yield from (named[0] for named in _NAMED_ACCOUNT.finditer(demand))
    factory = _FACTORY_IDS.get((text(root, "Vendor") or "").lower())
    yield from (f"{_ACCOUNTS}/{name}" for name in (factory, quote(account, safe=""), "1", "2") if name)


def _read_if_allowed(service: Service, path: str) -> Document:
    try:
        return service.get(path)
    except (WrongPasswordError, WrongMachineError, TransientError):
        raise
    except DrydockError:
        return {}


def _patch(service: Service, path: str, new: str, etag: str | None) -> None:
    with service.changes.making(path, "password") as change:
        change.send_only("PATCH", path, {"Password": new}, etag)
