"""Serial-over-LAN from ipmi_sim to a guest, and the agent's log, in one boot of the ramdisk with no install."""

from drydock.client import DrydockClient, DrydockSession
from drydock.lab.hardware import Disk, Hardware
from drydock.objects.sizes import GIB
from tests.support.lab_operator import wait_until


def test_a_boot_is_recorded_and_a_person_types_on_the_same_session(start_lab):
    operator = start_lab(Hardware(1, bmc="ipmi", disks=(Disk("system", GIB),)))
    lab = operator.lab
    operator.run("prepare_site")
    with DrydockClient(DrydockSession.from_url(lab.url, lab.token)) as client:
        task_id = operator.post("destroy_nodes", erase="clear", approve_wipes=["node1"])
        wait_until(lambda: operator.guest.is_on, "the power", 600)
        wait_until(lambda: client.get_console("node1")["state"] == "open", "the recording", 300)

        def is_echoed():
            """Nothing reads the ramdisk's console, but its kernel echoes."""
            assert not operator.has_ended(task_id)
            client.attach_console("node1", "test")
            if "drydock: " in (text := client.get_console("node1")["text"]):
                client.write_console("node1", "\r~.typed over the LAN\r")
            return "~.typed over the LAN" in text

        wait_until(is_echoed, "the echo", 900, pause=0.3)
        operator.finish(task_id)
        client.detach_console("node1", "test")
        wait_until(lambda: client.get_console("node1")["state"] == "closed", "the session to end", 60)
        recorded, log = client.get_console("node1")["text"], client.get_node_logs("node1")["lines"]

    assert "Linux version" in recorded
    assert "\x1b" not in recorded
    assert operator.console_shows("~.typed over the LAN")
    of_agent = [line for line in log if line["source"] == "agent"]
    (whole,) = (one for one in operator.get("nodes/node1/builddata") if one["generator"] == "destroy:erase")
    assert [line["text"].split() for line in of_agent] == [line.split() for line in whole["data_element"].splitlines()]
    assert len({line["time"] for line in of_agent}) > 1, "the log came only at the end"
