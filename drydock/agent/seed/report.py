"""Runs once in a system that cloud-init configures: waits for it, enables the boot actions' units and reports.

It is copied into other publishers' images, so it stands alone, and keeps to the Python 3.6 of the RHEL 8 family.
"""
# ruff: noqa: UP006, UP035

import base64
import http.client
import json
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, Dict, Iterator, List, Match, NamedTuple, Tuple

SURVEY = (
    "cd /sys/class/net; grep -sH . */mtu */address */operstate */bonding_slave/perm_hwaddr */device/uevent "
    "*/bonding/mode */bonding/slaves */bonding/miimon */bonding/lacp_rate */bonding/xmit_hash_policy "
    "*/bonding/ad_partner_mac; findmnt --raw --noheadings --output TARGET | grep -v ^/run/ | grep ^/"
)
"""A shell command that prints the network devices as the kernel has them, and the mount points."""

_LOGS = Path("/var/log")
_LINES_SENT = 200
_RETRY_SECONDS = 2
# Since cloud-init 23.4, the status of a run that ended with warnings.
_DEGRADED = 2
_KEY = re.compile(r"\s*(- +)?[\w-]+:(\s|$)")
_TOKEN = re.compile(r"""[^\s'",\[\]()]{4,}""")
# A value such as that of NAME=value or user:value@host, which a log may print by itself or after another name.
_PART = re.compile(r"""[^\s'",\[\]()<>=:;@]{6,}""")
_WORD = re.compile(r"\w{6,}")
# A MIME archive's parts are base64, broken into lines with no regard for the words in it.
_WRAPPED = re.compile(r"^(?: *[A-Za-z0-9+/]{60,}\r?\n)+ *[A-Za-z0-9+/]+=*\r?$", re.MULTILINE)


class Verdict(NamedTuple):
    """How cloud-init ended. No part of it holds user data."""

    error: str
    warning: str
    log: str


def await_cloud_init(user_data: str, home: Path) -> Verdict:
    """User data may end with a reboot, after which cloud-init's status is clean. So an error is kept in `home`."""
    kept = home / "cloud-init-error.json"
    if kept.exists():
        return Verdict(*json.loads(kept.read_text()))
    # Such a reboot begins the moment that cloud-init ends, and must wait until its status has been read.
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        status, output = _run("cloud-init", "status", "--wait", "--long")
        verdict = judge(status, output, _log_of_cloud_init(), user_data)
        if verdict.error:
            kept.write_text(json.dumps(verdict))
        return verdict
    finally:
        signal.signal(signal.SIGTERM, before)


def judge(status: int, output: str, log: str, user_data: str) -> Verdict:
    """Read the exit status and the output of `cloud-init status --long`."""
    output = output.lstrip(".\n")
    detail = " ".join(without(user_data, output.split("detail:", 1)[-1]).split())[:1500]
    log = without(user_data, f"{output}\n{log}")[-60_000:]
    if status not in (0, _DEGRADED) or "status: done" not in output:
        return Verdict(f"cloud-init failed: {detail}", "", log)
    if "DataSourceNone" in output:
        return Verdict("cloud-init did not find its configuration, and ran with none", "", log)
    return Verdict("", f"cloud-init ended with warnings: {detail}" if status else "", log)


def without(user_data: str, text: str) -> str:
    """Put a line number in place of each word of the user data's values, since logs quote the commands that fail."""
    lines: Dict[str, int] = {}
    for number, line in _lines_of(user_data):
        key = _KEY.match(line)
        value = "" if line.lstrip().startswith("# ") else line[key.end() if key else 0 :]
        value = " ".join([value, *map(_decoded, _TOKEN.findall(value))])
        for word in _TOKEN.findall(value) + _PART.findall(value) + _WORD.findall(value):
            lines.setdefault(word, number)

    def masked(found: Match[str]) -> str:
        word = found.group() if found.group() in lines else found.group().rstrip(".:;")
        return f"<line {lines[word]}>{found.group()[len(word) :]}" if word in lines else found.group()

    return _WORD.sub(masked, _PART.sub(masked, _TOKEN.sub(masked, text)))


def _lines_of(user_data: str) -> Iterator[Tuple[int, str]]:
    """What a block of base64 holds has the number of the block's first line."""
    yield from enumerate(user_data.splitlines(), 1)
    for block in _WRAPPED.finditer(user_data):
        number = user_data.count("\n", 0, block.start()) + 1
        yield from ((number, line) for line in _decoded("".join(block.group().split())).splitlines())


def _decoded(word: str) -> str:
    try:
        return base64.b64decode(word, validate=True).decode()
    except ValueError:
        return ""


def _log_of_cloud_init() -> str:
    parts = []
    for name, wanted in (("cloud-init.log", r"\[(WARNING|ERROR|CRITICAL)\]"), ("cloud-init-output.log", "")):
        if (_LOGS / name).exists():
            lines = (_LOGS / name).read_text("utf-8", "replace").splitlines()
            parts += [f"--- {name}", *[line for line in lines if re.search(wanted, line)][-_LINES_SENT:]]
    return "\n".join(parts)


def _run(*command: str) -> Tuple[int, str]:
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    except OSError as error:
        return 127, f"{command[0]}: {error.strerror}"
    return done.returncode, done.stdout.decode(errors="replace")


def _enable(paths: List[str]) -> str:
    """Return what went wrong, if anything did."""
    for path in paths:
        status, output = _run("systemctl", "enable", "--", path)
        if status:
            return f"systemd cannot enable the unit {path}: {output.strip()}"
        state = _run("systemctl", "show", "--property=LoadState", "--value", "--", Path(path).name)[1].strip()
        if state != "loaded":
            return f"systemd cannot load the unit {Path(path).name}: {state}"
    return ""


def _post(order: Dict[str, Any], body: Dict[str, Any], retries: bool = True) -> None:
    headers = {"Content-Type": "application/json", **order["headers"]}
    request = urllib.request.Request(order["url"], json.dumps(body).encode(), headers)
    while True:
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20).close()
            return
        except (OSError, http.client.HTTPException) as error:
            print(f"drydock: cannot report to {order['url']}: {error}")
            if not retries or (isinstance(error, urllib.error.HTTPError) and error.code < 500):
                return
        time.sleep(_RETRY_SECONDS)


def _as_signal(verdict: Verdict) -> Dict[str, Any]:
    texts = [verdict.error, verdict.log[-4000:]] if verdict.error else [verdict.warning]
    details = [{"message": text, "error": bool(verdict.error)} for text in texts if text]
    return {"status": "Failure" if verdict.error else "Success", "details": details}


def _as_agent(verdict: Verdict, host_key: Path) -> Dict[str, Any]:
    if verdict.error:
        return {"kind": "boot_failed", "message": verdict.error[:2000], "log": verdict.log}
    result = {"survey": _run("sh", "-c", SURVEY)[1], "warning": verdict.warning}
    key = host_key.read_text().strip() if host_key.exists() else ""
    return {"kind": "booted", "message": key, "log": verdict.log, "result": result}


def main(order_file: Path) -> None:
    """The order says where to report: as the agent, or as a boot action where no agent did the install."""
    order = json.loads(order_file.read_text())
    if order["is_agent"]:
        _post(order, {"kind": "progress", "message": "the system has booted"}, retries=False)
    verdict = await_cloud_init(order["user_data"], order_file.parent)
    verdict = verdict._replace(error=verdict.error or _enable(order["units"]))
    host_key = Path("/etc/ssh/ssh_host_ed25519_key.pub")
    _post(order, _as_agent(verdict, host_key) if order["is_agent"] else _as_signal(verdict))
    order_file.unlink()
    # Only now, since a unit may reboot the machine or change its network.
    if order["units"] and not verdict.error:
        _run("systemctl", "start", "--no-block", "--", *(Path(path).name for path in order["units"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
