import json
import re
from uuid import UUID

import pytest

from drydock.objects.identity import Identity
from drydock.probe.scrubbing import Kind, Scrubber
from tests.support.data import DATA, needs_data

MAC = "ac:1f:6b:12:34:5a"
MACHINE = UUID("4c4c4544-0042-3510-8052-b4c04f4b4d32")


def scrubbed(data, **known):
    scrubber = Scrubber()
    for kind, value in known.items():
        scrubber.add(Kind(kind), value)
    scrubber.learn(data)
    return scrubber.scrub(data)


@pytest.mark.parametrize(
    ("data", "private"),
    [
        ({"SerialNumber": " CZ2D1X0 ", "Oem": {"Hpe": {"Label": "ILOCZ2D1X0"}}}, "CZ2D1X0"),
        ({"SKU": "BQXKJHW", "@odata.id": "/redfish/v1/Systems/xbqxkjhw"}, "BQXKJHW"),
        ({"ExpressServiceCode": 25510371844, "Note": "code 25510371844"}, "25510371844"),
        ({"SerialNumber": "77"}, "77"),
        ({"Board Serial": "WM19AS004411"}, "WM19AS"),
        ({"Nic_AC1F6B12345A__Slot1": "x"}, "12345A"),
        ({"Path": "PciRoot(0x0)/MAC(AC1F6B12345A,0x1)"}, "12345A"),
        ({"Name": "BMCac1f6b12345a"}, "12345a"),
        ({"Name": f"MAC:{MAC}"}, "12:34"),
        ({"Name": "port ac1f.6b12.345a"}, "6b12"),
        ({"@odata.id": "/redfish/v1/Nics/ac%3A1f%3a6b%3A12%3A34%3A5a"}, "6b"),
        ({"Address": "FE80::AE1F:6BFF:FE12:345A%eth0"}, "345A"),
        ({"Message": "fd00:7:8::42: refused"}, "fd00"),
        ({"Message": "from ::ffff:10.20.30.40"}, "20.30"),
        ({"Message": "login from 10.20.30.40."}, "20.30"),
        ({"Gateway": "010.020.030.040"}, "020"),
        ({"Url": "https://[fd00:7:8::42]:443/redfish/v1"}, "fd00"),
        ({"Path": "NVMe(0x1,00-25-38-5B-71-B0-7E-2F)"}, "71-B0"),
        ({"Id": MACHINE.hex.upper()}, "B4C04F"),
        ({"HostName": "zeus", "Name": "Console of Zeus", "@odata.id": "/redfish/v1/Systems/zeus"}, "zeus"),
        ({"FQDN": "zeus.acme.example", "Name": "zeus"}, "zeus"),
        ({"FQDN": "zeus.acme.example", "Hint": "see Wiki.ACME.example"}, "acme"),
        ({"Message": "cannot reach ntp1.acme.example."}, "acme"),
        ({"Message": "mail to jo.doe@acme.example"}, "doe"),
        ({"Message": "mount smb://joe:hunter2@filer/x.iso"}, "hunter2|filer|joe"),
        ({"Message": "GET /x.iso?token=opensesame&a=b"}, "opensesame"),
        ({"Message": "DHCP-HSTN=zeus, DN=, IP@=0.0.0.0"}, "zeus"),
        ({"Image": "http://192.0.2.1/project-falcon.iso"}, "falcon"),
        ({"Oem": {"Snmp": {"CommunityStrings": ["letmein"]}}}, "letmein"),
        ({"Members": [{"@odata.id": "/redfish/v1/AccountService/Accounts/jdoe"}]}, "jdoe"),
        ({"Members": [{"@odata.id": "/redfish/v1/Systems/WZP23130ABC"}]}, "WZP23130"),
        ({"LicenseKey": "3Q2W4-E5R6T"}, "3Q2W4"),
        ({"Note": "-----BEGIN CERTIFICATE-----\nMIIBszCC\n-----END CERTIFICATE-----"}, "MIIB"),
        ({"Location": {"PostalAddress": {"Community": "Slough", "Name": "Acme Hall"}}}, "Slough|Acme"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_identifier_is_replaced_wherever_it_occurs(data, private):
    assert re.search(private, json.dumps(data), re.I)
    assert not re.search(private, json.dumps(scrubbed(data)), re.I)


def test_a_password_is_replaced_under_any_key_and_in_a_url():
    data = scrubbed({"Message": "bad pw:p@ss w:rd!x", "Target": "/a?b=p%40ss%20w%3Ard%21"}, secret="p@ss w:rd!")
    assert data == {"Message": "bad pw:secret-1x", "Target": "/a?b=secret-1"}


def test_what_identifies_nobody_is_kept():
    data = {
        "@odata.id": "/redfish/v1/Systems/System.Embedded.1/EthernetInterfaces/NIC.Slot.1-1-1",
        "@odata.type": "#ComputerSystem.v1_20_0.ComputerSystem",
        "Members@odata.count": 2,
        "MessageId": "Base.1.8.GeneralError",
        "FirmwareVersion": "7.10.30.5",
        "DateTime": "2024-07-10T22:11:16-05:00",
        "SerialNumber": "To be filled by O.E.M.",
        "SKU": "0123456789",
        "UUID": "03000200-0400-0500-0006-000700080009",
        "MACAddress": "00:00:00:00:00:00",
        "HostName": "localhost",
        "Addresses": ["0.0.0.0", "255.255.255.0", "::"],
        "Hint": {"UserName": "username", "Password": "password"},
        "Location": "https://redfish.dmtf.org/redfish/v1",
    }
    assert scrubbed(data) == data


def test_a_host_named_after_a_part_of_the_protocol_leaves_the_protocol_whole():
    data = {"Storage": {"@odata.id": "/redfish/v1/Systems/1"}, "HostName": "storage", "ServerName": "systems"}
    assert scrubbed(data) == data | {"HostName": "host-1"}


def test_a_model_that_is_repeated_as_the_sku_is_kept():
    assert scrubbed({"SKU": "SYS-1029P", "Model": "SYS-1029P"})["Model"] == "SYS-1029P"


def test_machines_that_share_a_value_still_do_and_others_still_differ():
    machines = [{"SerialNumber": serial, "Mac": mac} for serial, mac in [("AB12C", MAC), ("AB12C", MAC[:-1] + "b")]]
    first, second, third = scrubbed([*machines, {"SerialNumber": "AB12CD", "Mac": MAC.upper().replace(":", "-")}])
    assert first["SerialNumber"] == second["SerialNumber"] != third["SerialNumber"]
    assert first["Mac"] != second["Mac"]
    assert third["Mac"] == first["Mac"].upper().replace(":", "-")


def test_a_locally_administered_mac_stays_one():
    assert [mac[:2] for mac in scrubbed([MAC, "0a:11:22:33:44:55"])] == ["00", "02"]


def test_a_uuid_in_another_byte_order_gets_its_stand_in_in_that_order():
    orders = [MACHINE, UUID(bytes_le=MACHINE.bytes), UUID(bytes=MACHINE.bytes[::-1])]
    plain, swapped, reverse = map(UUID, scrubbed(list(map(str, orders))))
    assert plain != MACHINE
    assert Identity.of(str(plain)).uuid
    assert swapped == UUID(bytes_le=plain.bytes) != plain
    assert reverse == UUID(bytes=plain.bytes[::-1])


def test_what_is_nested_too_deeply_to_be_searched_is_left_out():
    data = {"SerialNumber": "CZ2D1X0"}
    for _ in range(500):
        data = {"Oem": [data]}
    assert "CZ2D1X0" not in json.dumps(scrubbed(data))


@needs_data
@pytest.mark.parametrize("vendor", sorted(path.parent.name for path in DATA.glob("redfish/*/hardware.json")) or [""])
def test_a_real_bmc_s_documents_keep_no_identifier_and_all_their_links(vendor):
    root = DATA / "redfish" / vendor
    real = {f"/{file.parent.relative_to(root)}": json.loads(file.read_text()) for file in root.rglob("index.json")}
    before, after = json.dumps(real), json.dumps(made_up := scrubbed(real))
    # The forms that the recordings' own notes give for their serials, MACs and addresses, and any UUID.
    shapes = r"SN0\d+|\b0{9,}[1-9]\d*\b|00.?00.?5e.?00.?53.?\w\w|192\.0\.2\.\d+|fe80::\w+:\w+|\w{8}(?:-\w{4}){3}-\w{12}"
    private = {found for found in re.findall(shapes, before, re.I) if found.strip("0-")}
    assert private
    assert [found for found in private if found.lower() in after.lower()] == []
    assert list(made_up) == list(real)
    assert re.findall(r'"/redfish/[^"]*"', after) == re.findall(r'"/redfish/[^"]*"', before)
