"""Run with cloud-init on the path: reads a NoCloud drive in the current directory, and prints what it made of it.

It calls only cloud-init's parsers and mergers, and none of its modules or datasources.
"""

import json
import logging
from pathlib import Path

from cloudinit import handlers, helpers, safeyaml, user_data
from cloudinit.config.schema import get_schema, validate_cloudconfig_schema
from cloudinit.handlers.cloud_config import CloudConfigPartHandler

logging.basicConfig(level=logging.WARNING)
paths, types = helpers.Paths({"cloud_dir": str(Path.cwd())}), []
merger = CloudConfigPartHandler(paths)
merger.cloud_fn = str(Path("merged.yaml").absolute())


def take(_, name, payload, headers):
    types.append(headers["Content-Type"])
    if types[-1] == "text/cloud-config":
        merger.handle_part(None, types[-1], name, payload, None, headers)
    elif types[-1] == "text/x-shellscript":
        Path("script").write_bytes(payload.encode() if isinstance(payload, str) else payload)


merger.handle_part(None, handlers.CONTENT_START, None, None, None, {})
handlers.walk(user_data.UserDataProcessor(paths).process(Path("user-data").read_bytes()), take, None)
merger.handle_part(None, handlers.CONTENT_END, None, None, None, {})
config = safeyaml.load(Path("merged.yaml").read_text())
validate_cloudconfig_schema(config, get_schema(), strict=True)
print(json.dumps({"types": types, "config": config}))
