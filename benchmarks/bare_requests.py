"""The yardstick of `benchmarks.probe`: repeats a file's requests with the standard library, and parses each reply."""

import http.client
import json
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_TLS.check_hostname, _TLS.verify_mode = False, ssl.CERT_NONE


def repeat(address: str, requests: list[tuple[str, str, str, bool]]) -> None:
    """A connection is kept exactly where the probe kept one."""
    headers, session = {"Content-Type": "application/json"}, ""
    connection = http.client.HTTPSConnection(address, context=_TLS, timeout=60)
    for method, path, body, is_on_new_connection in requests:
        if is_on_new_connection:
            connection.close()
        connection.request(method, session if method == "DELETE" else path, body or None, headers)
        response = connection.getresponse()
        json.loads(response.read() or "null")
        if response.status == 401:
            raise SystemExit(f"{address} refused {method} {path}")
        if token := response.getheader("X-Auth-Token"):
            headers["X-Auth-Token"], session = token, response.getheader("Location", "")
    connection.close()


if __name__ == "__main__":
    by_address = json.loads(Path(sys.argv[1]).read_text())
    with ThreadPoolExecutor(int(sys.argv[2])) as pool:
        list(pool.map(repeat, by_address, by_address.values()))
