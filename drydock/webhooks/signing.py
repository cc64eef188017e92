"""Signs a delivery as the Standard Webhooks specification has it, so that its libraries can check one."""

import base64
import hmac
from pathlib import Path

from drydock.objects.errors import ConfigurationError

_BASE64_PREFIX = b"whsec_"


def keys_in(secret_file: Path) -> list[bytes]:
    """Return one key for each line. It is the line itself, unless that has the specification's form of a secret."""
    try:
        lines = [line.strip() for line in secret_file.read_bytes().splitlines() if line.strip()]
        keys = [
            base64.b64decode(line.removeprefix(_BASE64_PREFIX), validate=True)
            if line.startswith(_BASE64_PREFIX)
            else line
            for line in lines
        ]
    except OSError as error:
        raise ConfigurationError(f"cannot read [webhooks] secret_file {secret_file}: {error.strerror}") from error
    except ValueError:
        raise ConfigurationError(f"[webhooks] secret_file {secret_file}: what follows whsec_ must be Base64") from None
    if not keys or not all(keys):
        raise ConfigurationError(f"[webhooks] secret_file {secret_file} holds no secret")
    return keys


def signed_headers(keys: list[bytes], event_id: str, body: bytes, now: float) -> dict[str, str]:
    timestamp = str(int(now))
    digests = (hmac.digest(key, f"{event_id}.{timestamp}.".encode() + body, "sha256") for key in keys)
    signatures = " ".join(f"v1,{base64.b64encode(digest).decode()}" for digest in digests)
    return {"webhook-id": event_id, "webhook-timestamp": timestamp, "webhook-signature": signatures}
