"""The yardstick of `benchmarks.probe`: repeats a file's requests with the standard library, and parses each reply."""

import http.client
import json
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_TLS.check_hostname, _TLS.verify_mode = False, ssl.CERT_NONE


def repeat(address: str, requests: list[list[str]]) -> None:
    headers, session = {"Connection": "close", "Content-Type": "application/json"}, ""
    for method, path, body in requests:
        connection = http.client.HTTPSConnection(address, context=_TLS, timeout=60)
        connection.request(method, session if method == "DELETE" else path, body or None, headers)
        response = connection.getresponse()
        json.loads(response.read() or "null")
        connection.close()
        if response.status == 401:
            raise SystemExit(f"{address} refused {method} {path}")
        if token := response.getheader("X-Auth-Token"):
            headers["X-Auth-Token"], session = token, response.getheader("Location", "")


if __name__ == "__main__":
    by_address = json.loads(Path(sys.argv[1]).read_text())
    with ThreadPoolExecutor(int(sys.argv[2])) as pool:
        list(pool.map(repeat, by_address, by_address.values()))
