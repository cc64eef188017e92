"""Helpers for the tests of rescue and accept."""

from tests.support.site import design_of, messages_of, named

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g admin"


def with_keys(count):
    documents = design_of(count)
    named(documents, "Region", "example")["authorized_keys"] = [KEY]
    return documents


def said(site, task, node):
    return "\n".join(messages_of(site.subtasks(task["task_id"])[node]))
