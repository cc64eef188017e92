import random
from uuid import UUID

import pytest

from drydock.objects.identity import Identity, Overlap, are_distinct, survey

U1, U2 = "7d1b6c52-90aa-4e0f-8c31-5b0e2f4a9d10", "c3a1e9f0-1b7d-4c55-9e02-77aa01b2c3d4"
A, B, C = (f"3c:ec:ef:00:00:0{number}" for number in (1, 2, 3))
LINK = "02:aa:00:00:00:01"
of = Identity.of


@pytest.mark.parametrize(
    "reported",
    [
        of(uuid="00020003-0004-0005-0006-000700080009"),
        of(uuid="09000800-0700-0600-0005-000400020003"),
        of(uuid="Not Settable"),
        of(serial=" To Be Filled By O.E.M. "),
        of(serial="Chassis Serial Number"),
        of(serial="0123456789"),
        of(serial="XXXXXXXX"),
        of(macs=["BE-3A-F2-B6-05-9F", "00:00:00:00:00:00", "none", None]),
    ],
)
def test_a_placeholder_is_no_identifier(reported):
    assert reported == Identity()


def test_a_uuid_is_the_same_however_its_bytes_were_sent_and_read():
    numbers = random.Random(0)
    for real in (UUID(int=numbers.getrandbits(128)) for _ in range(50)):
        for sent in (real.bytes, real.bytes_le, real.bytes[::-1]):
            for read in (UUID(bytes=sent), UUID(bytes_le=sent), UUID(bytes=sent[::-1])):
                assert of(str(read)).keys == of(str(real)).keys


@pytest.mark.parametrize(
    ("before", "now", "verdict"),
    [
        pytest.param(of(U1, "S1", [A]), of(U1), True, id="what could be read agrees"),
        pytest.param(of(U1, "S1", [A]), of(U1, "S1", [B]), True, id="new cards"),
        pytest.param(of(None, None, [A, B]), of(None, None, [A, C]), True, id="one new card"),
        pytest.param(of(U1, "S1", [A]), of(U1, "S2", [A]), False, id="another serial"),
        pytest.param(of(U1, "S1", [A]), of(U2, "S1"), False, id="another UUID"),
        pytest.param(of(U1, None, [A]), of(U1, None, [B]), False, id="only the UUID agrees"),
        pytest.param(of(U1, None, [A, LINK]), of(U1, None, [B, LINK]), False, id="only it and the USB link agree"),
        pytest.param(of(U1, "S1"), of(macs=[A]), None, id="nothing to compare"),
    ],
)
def test_a_later_report_is_judged_on_all_the_evidence(before, now, verdict):
    assert before.is_same_machine(now) is verdict


def test_a_shared_value_proves_nothing_by_agreeing_and_still_counts_by_differing():
    shared = of(U1).keys
    assert of(U1, "S1").compare(of(U1), shared).verdict is None
    assert of(U1, "S1").compare(of(U2), shared).verdict is False
    assert of(U1, "S1", [A]).compare(of(U1, "S1", [B]), shared).verdict is False


def test_a_guid_does_not_tell_a_machine_from_what_redfish_reports_of_it():
    by_ipmi = of(U2, "S1", is_ipmi_guid=True)
    assert not are_distinct(by_ipmi, of(U1, "S1", [A]))
    assert are_distinct(by_ipmi, of(U1, "S1", is_ipmi_guid=True))


def test_an_update_keeps_what_could_not_be_read_and_drops_cards_that_were_all_replaced():
    assert of(U1, None, [A, B]).updated(of(None, "S1", [A])) == of(U1, "S1", [A, B])
    assert of(U1, "S1", [A, B]).updated(of(U1, "S1", [C])) == of(U1, "S1", [C])


def test_a_survey_tells_clashes_from_shared_values():
    found = survey(
        {
            "twin1": of(U1, "S1"),
            "twin2": of(U1, "S2"),
            "one": of(U2, "S3", [A]),
            "again": of(U2, "S3", [A]),
            "blank": of(),
        }
    )
    assert found.shared == (Overlap(("twin1", "twin2"), f"UUID {U1}"),)
    assert found.clashes == (Overlap(("one", "again"), f"UUID {U2}, serial S3, MACs {A}"),)
    assert found.anonymous == ("blank",)


def test_a_node_with_only_a_shared_value_could_be_any_that_has_it():
    found = survey({"n1": of(U1, "S1"), "n2": of(U1, "S2"), "n3": of(U1)})
    assert [clash.nodes for clash in found.clashes] == [("n1", "n3"), ("n2", "n3")]
    assert found.anonymous == ("n3",)
