"""Changes an IPMI user's password, without showing it in the list of processes."""

import re
from collections.abc import Callable

from drydock.objects.errors import DrydockError

# Set User Password, in section 22.30 of the IPMI 2.0 specification.
_SET_USER_PASSWORD = (0x06, 0x47)
_SET = 0x02
# IPMI 2.0 allows 20, but a BMC may accept those and keep the first 16, as OpenIPMI's ipmi_sim does. It then has a
# password that the design does not name, and nothing shows that beforehand.
_BYTES = 16


def set_password(ipmitool: Callable[..., str], account: str, new: str) -> None:
    """`ipmitool` runs that program with the given arguments, and with `script` as its input."""
    if len(new) > _BYTES or not (new.isascii() and new.isprintable()):
        raise DrydockError(
            f"a password that is set over IPMI may have at most {_BYTES} printable ASCII characters, "
            "since some BMCs cut a longer one short. Nothing was changed"
        )
    request = (*_SET_USER_PASSWORD, _user_id(ipmitool, account), _SET, *new.encode().ljust(_BYTES, b"\0"))
    ipmitool("exec", "/dev/stdin", script=f"raw {' '.join(f'{byte:#04x}' for byte in request)}\n")


def _user_id(ipmitool: Callable[..., str], account: str) -> int:
    found = re.findall(rf"^(\d+),{re.escape(account)},(?:true|false),", ipmitool("-c", "user", "list"), re.MULTILINE)
    if len(found) != 1:
        raise DrydockError(f"the BMC lists {len(found)} users named {account!r}, so no password was changed")
    return int(found[0])
