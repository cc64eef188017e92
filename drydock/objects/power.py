"""A request to switch a machine's power, from before it is sent until it can no longer take effect."""

from dataclasses import dataclass, replace

from drydock.objects.machines import PowerState

# Some BMCs drop a request, and others start their delay again with each one. So ask again, but rarely.
_ASK_AGAIN_SECONDS = 30


@dataclass(frozen=True, slots=True)
class PowerRequest:
    """A BMC accepts a request at once and acts on it later. Until then it may go on reporting the old state."""

    wanted: PowerState
    first_sent: float
    last_sent: float
    expires: float
    """When it counts as over, whatever the BMC reports."""
    is_accepted: bool = False
    """Whether the BMC is known to have got the last copy."""
    is_seen: bool = False
    """Whether `wanted` has been read back, so that only a later copy can still be under way."""

    @classmethod
    def sending(cls, wanted: PowerState, now: float, lag: float, earlier: "PowerRequest | None") -> "PowerRequest":
        """`lag` is the longest that it may take. `earlier` is a request for the same state that is still under way."""
        return cls(wanted, earlier.first_sent if earlier else now, now, now + lag)

    def is_worth_repeating(self, now: float) -> bool:
        return not self.is_seen and (not self.is_accepted or now - self.last_sent >= _ASK_AGAIN_SECONDS)

    def after_reading(self, power: PowerState, now: float) -> "PowerRequest | None":
        """Return what is still under way, given what the BMC reports."""
        if power is self.wanted and not self.is_seen:
            # The first copy took no longer than this, so the last one has acted when it is as old.
            ends = min(self.expires, now + self.last_sent - self.first_sent)
            return (
                replace(self, expires=ends, is_seen=True) if self.last_sent > self.first_sent and now < ends else None
            )
        return self if now < self.expires else None
