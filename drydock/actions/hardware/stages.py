"""The names of the recipes that configure hardware. They are stored with running tasks."""

CONFIGURE = "configure_node"
BEFORE_INSTALL = "configure_before_install"


def with_hardware(stage: str) -> str:
    """Return the name of an install's recipe whose boot also applies changes to the hardware."""
    return f"{stage}_with_hardware"
