"""Reports a boot action's result to Drydock. Installed on each node as drydock-signal.

It keeps to the Python 3.6 of the RHEL 8 family.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request

_PATIENCE_SECONDS = 1800
_RETRY_SECONDS = 2


def send(url: str, key: str, succeeded: bool, message: str) -> None:
    details = [{"message": message, "error": not succeeded}] if message else []
    body = json.dumps({"status": "Success" if succeeded else "Failure", "details": details}).encode()
    request = urllib.request.Request(url, body, {"X-Bootaction-Key": key, "Content-Type": "application/json"})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            opener.open(request, timeout=60).close()
        except (OSError, http.client.HTTPException) as error:
            is_refusal = isinstance(error, urllib.error.HTTPError) and error.code < 500
            if is_refusal or time.monotonic() > deadline:
                sys.exit(f"drydock-signal: {error}")
            time.sleep(_RETRY_SECONDS)
        else:
            return


def run(command: "list[str]") -> "tuple[int, str]":
    try:
        status = subprocess.run(command, check=False).returncode
    except OSError as error:
        return 127, f"{command[0]}: {error.strerror}"
    return status, f"{command[0]} ended with status {status}"


def main(arguments: "list[str]") -> int:
    parser = argparse.ArgumentParser("drydock-signal", description="The key is read from BOOTACTION_KEY.")
    parser.add_argument("url", help="action.report_url followed by action.action_id")
    parser.add_argument("result", choices=("success", "failure", "run"), help="run: as the command that follows ends")
    parser.add_argument("rest", nargs=argparse.REMAINDER, help="a message, or the command to run")
    given = parser.parse_args(arguments)
    key = os.environ.get("BOOTACTION_KEY")
    if not key:
        parser.error("set BOOTACTION_KEY to action.action_key")
    if given.result != "run":
        send(given.url, key, given.result == "success", " ".join(given.rest))
        return 0
    if not given.rest:
        parser.error("run needs a command")
    status, message = run(given.rest)
    send(given.url, key, status == 0, message)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
