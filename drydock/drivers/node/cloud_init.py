"""The user data that cloud-init gets: the user's own, Drydock's settings, and the hook that installs the report."""

import base64
import email
import gzip
import json
from collections.abc import Iterable, Mapping, Sequence
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from importlib import resources
from typing import Any

import yaml

from drydock.agent.first_boot import HOME, KILL_MODE, ORDER_FILE, UNIT, is_startable
from drydock.design.templates.user_data import is_mime

# Lists are joined. For any other key that both have, the user's value counts.
_MERGE = "list(append)+dict(no_replace,recurse_list)+str()"
# A boot hook runs as the user data is read, before any module. So no setting of the user's can switch it off.
_HOOK = """\
#cloud-boothook
#!/bin/sh
set -eu
: "${{INSTANCE_ID:=unknown}}"
[ "$(cat {home}/instance 2>/dev/null)" != "$INSTANCE_ID" ] || exit 0
python=/usr/bin/python3
[ -x $python ] || python=/usr/libexec/platform-python
mkdir -p {home} /usr/local/bin
chmod 700 {home}
cat >{order_file} <<'END'
{order}
END
cat >{home}/report.py <<'END'
{report}END
{{ echo "#!$python"; cat; }} >/usr/local/bin/drydock-signal <<'END'
{reporter}END
chmod 755 /usr/local/bin/drydock-signal
cat >/etc/systemd/system/{unit} <<END
[Unit]
Description=Report the first boot to Drydock
ConditionPathExists={order_file}

[Service]
ExecStart=$python -u {home}/report.py {order_file}
{kill_mode}
[Install]
WantedBy=multi-user.target
END
{commands}
echo "$INSTANCE_ID" >{home}/instance
systemctl enable {unit}
systemctl start --no-block {unit}
"""


def report_hook(
    url: str,
    headers: Mapping[str, str],
    user_data: str | None,
    *,
    is_agent: bool,
    units: Iterable[str] = (),
    commands: Sequence[str] = (),
) -> str:
    """Return the boot hook. It runs `commands` once. The report gets the user data so as to keep it out of the log."""
    order = {"url": url, "headers": headers, "is_agent": is_agent, "user_data": user_data or ""}
    agent = resources.files("drydock.agent")
    return _HOOK.format(
        home=HOME,
        order_file=ORDER_FILE,
        unit=UNIT,
        kill_mode=KILL_MODE,
        # One line that starts with a brace, so no text in it can end the here-document.
        order=json.dumps(order | {"units": list(filter(is_startable, units))}),
        report=agent.joinpath("seed/report.py").read_text(),
        reporter=agent.joinpath("reporter.py").read_text(),
        commands="\n".join(commands),
    )


def merged(user_data: str | None, settings: Mapping[str, Any], hook: str) -> str:
    """Return a MIME archive. The hook is not encoded, so that the agent can put its token in."""
    archive = MIMEMultipart()
    archive.attach(_named(MIMEText(hook, "cloud-boothook", "us-ascii"), "drydock-report"))
    if user_data and is_mime(user_data):
        archive.attach(email.message_from_bytes(user_data.encode()))
    elif user_data:
        # cloud-init tells the type of plain text by its first line.
        archive.attach(_named(MIMEText(user_data, "plain", "utf-8"), "user-data"))
    if settings:
        part = _named(MIMEText(cloud_config(settings), "cloud-config", "utf-8"), "drydock-settings")
        part["Merge-Type"] = _MERGE
        archive.attach(part)
    return archive.as_bytes().decode()


def cloud_config(settings: Mapping[str, Any]) -> str:
    return f"#cloud-config\n{yaml.safe_dump(dict(settings))}"


def file_entry(path: str, mode: int, content: bytes) -> dict[str, Any]:
    """Return an item of `write_files`."""
    packed = base64.b64encode(gzip.compress(content, mtime=0)).decode()
    return {"path": path, "permissions": f"0{mode:03o}", "encoding": "gz+b64", "content": packed}


def _named(part: Message, name: str) -> Message:
    part.add_header("Content-Disposition", "attachment", filename=name)
    return part
