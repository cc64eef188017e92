"""A simulated site whose BMCs still have their factory passwords."""

from drydock.sim.vendors.catalogue import VENDORS
from tests.support.site import named

WANTED = "Wanted-Passw0rd!"


def open_fresh_site(open_site, tmp_path, count=None, start=True, config="", vendor="mixed", **options):
    """Each node's design has its serial, its account, and the files `NAME.old` and `wanted` for its passwords."""
    secrets = tmp_path / "secrets"
    secrets.mkdir()
    (secrets / "wanted").write_text(WANTED)
    config = f"[design]\nsecrets_dir = {secrets}\n{config}"
    site = open_site(count or len(VENDORS), start=False, config=config, vendor=vendor, **options)
    site.secrets = secrets

    def name_the_passwords(documents):
        for name, bmc in site.rack.bmcs.items():
            bmc.accounts.reset_to_factory(f"Label-of-{name}")
            (secrets / f"{name}.old").write_text(bmc.accounts.password)
            node, machine = named(documents, "BaremetalNode", name), site.machines[name]
            del node["oob"]["credential"]
            node["oob"] |= {
                "account": bmc.accounts.user,
                "credential_file": "wanted",
                "old_credential_file": f"{name}.old",
            }
            if machine.vendor.name not in ("openbmc", "supermicro"):
                node["metadata"]["serial"] = machine.hardware.serial

    site.edit_design(name_the_passwords)
    if start:
        site.start()
    return site


def accounts_of(site):
    return {name: bmc.accounts for name, bmc in site.rack.bmcs.items()}
