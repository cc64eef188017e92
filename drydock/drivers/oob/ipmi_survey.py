"""What IPMI can tell of a machine. It knows nothing of NICs, boot modes or Secure Boot."""

import re
from collections.abc import Callable
from contextlib import suppress

from drydock.drivers.oob.interface import Oob
from drydock.drivers.oob.survey import Reply, Survey
from drydock.net.limits import seconds_left
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.findings import Level
from drydock.objects.site import Bmc


def survey_over_ipmi(driver: Oob, ipmitool: Callable[..., str], bmc: Bmc, survey: Survey) -> None:
    """`ipmitool` runs that program on `bmc` with the given arguments, and returns its output."""
    # Each run logs in anew, so the first one settles whether any other is tried.
    try:
        survey.power = driver.power_state(bmc)
    except TransientError as error:
        survey.is_reachable = isinstance(error, BusyError)
        raise
    survey.is_reachable = survey.is_logged_in = True
    if bmc.settings.get("privilege_level", "").upper() == "USER":
        message = "a session of the level USER may not switch the power"
        survey.note(Level.ERROR, "login", message, "Raise the account's level, and oob.privilege_level, to OPERATOR.")
    survey.identity = driver.identify(bmc)
    controller, product = _fields(ipmitool, survey, "mc", "info"), _fields(ipmitool, survey, "fru", "print", "0")
    survey.vendor = product.get("Product Manufacturer") or product.get("Board Mfg")
    survey.model = product.get("Product Name") or product.get("Product Part Number") or product.get("Board Product")
    survey.bmc_version = controller.get("Firmware Revision")


def _fields(ipmitool: Callable[..., str], survey: Survey, *arguments: str) -> dict[str, str]:
    """Return the `name : value` lines of a report that only describes the machine, and so may be missing."""
    fields: dict[str, str] = {}
    with suppress(DrydockError):
        lines = re.findall(r"^ *([A-Z][\w ]*?) *: *(\S.*?) *$", ipmitool(*arguments), re.MULTILINE)
        fields = dict(lines)
        survey.replies.append(Reply("ipmitool", " ".join(arguments), 0, body=fields))
    seconds_left()
    return fields
