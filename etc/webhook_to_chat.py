#!/usr/bin/env python3
"""An example receiver for Drydock's webhooks. It posts bad news to a Slack or Mattermost channel.

Usage: CHAT_URL=https://... webhook_to_chat.py SECRET_FILE PORT
"""

import base64
import hmac
import html
import json
import os
import sys
import time
import urllib.request
from collections import deque
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

MAX_AGE_SECONDS = 300
MAX_BODY_BYTES = 2**24
relayed = deque(maxlen=100)


def is_genuine(headers, body, secret):
    """Whether Drydock signed this very body, and did so a moment ago."""
    key = base64.b64decode(secret[6:]) if secret.startswith(b"whsec_") else secret
    sent = headers.get("webhook-timestamp", "")
    digest = hmac.digest(key, f"{headers.get('webhook-id')}.{sent}.".encode() + body, "sha256")
    signatures = headers.get("webhook-signature", "").encode().split()
    is_signed = any(hmac.compare_digest(b"v1," + base64.b64encode(digest), one) for one in signatures)
    return is_signed and abs(time.time() - int(sent)) < MAX_AGE_SECONDS


def is_bad_news(event):
    if event["type"] == "task.ended":
        return event["data"]["result"] != "success"
    return event["type"] in ("node.drifted", "events.dropped")


def post_to_chat(event):
    text = "\n".join([event["summary"], *event["data"].get("errors", [])[:3]])
    # Errors quote machines, and their text must not make a link or call everybody in the channel.
    text = html.escape(text, quote=False).replace("`", "'")
    body = json.dumps({"text": f"```\n{text}\n```"}).encode()
    request = urllib.request.Request(os.environ["CHAT_URL"], body, {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=5).close()


class Relay(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self):
        body = self.rfile.read(min(int(self.headers.get("Content-Length", 0)), MAX_BODY_BYTES))
        self.send_response(self.relay(body))
        self.end_headers()

    def relay(self, body):
        if not is_genuine(self.headers, body, Path(sys.argv[1]).read_bytes().strip().splitlines()[0].strip()):
            return 401
        event = json.loads(body)
        if is_bad_news(event) and event["id"] not in relayed:  # An event can come twice.
            try:
                post_to_chat(event)
            except OSError:
                return 502  # Drydock will send it again.
            relayed.append(event["id"])
        return 204


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[2])), Relay).serve_forever()
