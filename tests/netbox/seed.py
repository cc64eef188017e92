"""Runs in NetBox's own Python: makes the users and tokens, with which the tests then fill it through its API."""

import json
import os
from pathlib import Path

from core.models import ObjectType
from django.db import connection
from users.models import ObjectPermission, Token, User
from utilities.ltree import ltree_trigger_sql

# Roles form a tree, and without this trigger a filter by role matches nothing.
with connection.schema_editor() as editor:
    for statement in ltree_trigger_sql("dcim_devicerole", "name"):
        editor.execute(statement)

reader = User.objects.create(username="reader")
permission = ObjectPermission.objects.create(name="import", actions=["view"])
permission.object_types.set(ObjectType.objects.filter(model__in=["device", "interface", "ipaddress", "rack"]))
permission.users.add(reader)


def token(user, version, may_write=False):
    made = Token(user=user, version=version, write_enabled=may_write)
    made.save()
    return made.token if version == 1 else f"nbt_{made.key}.{made.token}"


tokens = {
    "v1": token(reader, 1),
    "v2": token(reader, 2),
    "blind": token(User.objects.create(username="blind"), 2),
    "writer": token(User.objects.create(username="writer", is_superuser=True), 2, may_write=True),
}
Path(os.environ["NETBOX_ROOT"], "tokens.json").write_text(json.dumps(tokens))
