import pytest

from drydock.objects.errors import ConfigurationError
from tests.support.site import messages_of

MIRRORS = "boot=http://127.0.0.1:1/a/, bmc=http://127.0.0.1:1/b, bot = http://127.0.0.1:1/c, boot=https://[::1]:1"


def test_an_order_names_the_mirrors_of_the_nodes_own_networks(open_site):
    site = open_site(1, config=f"[netboot]\nimage_mirrors = {MIRRORS}")
    site.deploy()
    assert site.machines["n1"].orders[0]["image"]["mirrors"] == ["http://127.0.0.1:1/a", "https://[::1]:1"]
    subtasks = site.subtasks(site.succeed("verify_site")["task_id"]).values()
    assert "image_mirrors names bot, which is no Network" in str([*map(messages_of, subtasks)])


@pytest.mark.parametrize("entry", ["http://127.0.0.1:1", "boot=file:///etc", "boot=http://ada:hunter2@127.0.0.1:1"])
def test_a_malformed_mirror_stops_the_start(open_site, entry):
    with pytest.raises(ConfigurationError, match="must be NETWORK=URL"):
        open_site(1, config=f"[netboot]\nimage_mirrors = {entry}")
