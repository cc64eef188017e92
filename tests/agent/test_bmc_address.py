from drydock.agent.hardware import bmc_address


class Replies:
    """What ipmitool prints for each channel: nothing where there is no LAN channel."""

    def __init__(self, by_channel):
        self._by_channel = by_channel

    def run(self, *command, check):
        return self._by_channel.get(command[-4], "") if "ipmitool" in command else ""


def test_the_first_channel_with_an_address_counts_and_only_if_there_is_a_bmc(tmp_path):
    shell = Replies({"1": " 11 00 00 00 00\n", "2": "junk", "3": " 11 c0 00 02 0b\n"})
    assert bmc_address(shell, tmp_path) is None
    (tmp_path / "class/ipmi/ipmi0").mkdir(parents=True)
    assert bmc_address(shell, tmp_path) == "192.0.2.11"
