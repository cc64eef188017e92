from drydock.agent.hardware import bmc_port


class Replies:
    """What ipmitool prints for each channel and parameter: nothing where there is no LAN channel."""

    def __init__(self, by_channel):
        self._by_channel = by_channel

    def run(self, *command, check):
        return self._by_channel.get(command[-4:-2], "") if "ipmitool" in command else ""


def test_the_first_channel_with_an_address_counts_and_only_if_there_is_a_bmc(tmp_path):
    shell = Replies(
        {
            ("1", "3"): " 11 00 00 00 00\n",
            ("2", "3"): "junk",
            ("3", "3"): " 11 c0 00 02 0b\n",
            ("3", "5"): " 11 00 00 5e 00 53 01\n",
        }
    )
    assert bmc_port(shell, tmp_path)["bmc_address"] is None
    (tmp_path / "class/ipmi/ipmi0").mkdir(parents=True)
    assert bmc_port(shell, tmp_path) == {"bmc_address": "192.0.2.11", "bmc_mac": "00:00:5e:00:53:01"}
