from types import SimpleNamespace

from drydock.orchestrator import leases
from tests.support.site import eventually


def test_the_leases_of_a_dispatcher_that_is_stuck_are_left_to_run_out(monkeypatch):
    clock, renewals, looks = SimpleNamespace(now=0.0), [], []
    monkeypatch.setattr(leases, "time", SimpleNamespace(monotonic=lambda: clock.now))
    claims = SimpleNamespace(renew=lambda *_: renewals.append(clock.now) or {})
    keeper = leases.Leases(claims, 0.03, lambda: looks.append(clock.now) or ([], ["a claim"]))
    keeper.start()
    try:
        clock.now = 50
        eventually(lambda: 50 in renewals)
        clock.now = 70
        eventually(lambda: looks.count(70) > 2)
        before = len(renewals)
        eventually(lambda: looks.count(70) > 6)
        assert len(renewals) == before
        keeper.vouch()
        eventually(lambda: len(renewals) > before)
    finally:
        keeper.stop()
