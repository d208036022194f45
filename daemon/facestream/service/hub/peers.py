"""The hub's record of a connected capture or worker process."""

import math
from dataclasses import dataclass, field

from facestream.service.transport.protocol import PeerRole

# An upper bound on the drift between two hosts' monotonic clocks, in seconds per second.
MAX_CLOCK_DRIFT = 2e-4


@dataclass(eq=False)
class Peer:
    routing_id: bytes
    role: PeerRole
    join_time: float
    last_message_time: float
    standby_camera_names: set[str] = field(default_factory=set)
    """The cameras of this peer that another peer already owns."""
    clock_offset_s: float = math.inf
    """The hub's monotonic time minus the peer's."""
    _offset_update_time: float = 0.0

    def update_clock_offset(self, send_time: float, now: float) -> None:
        """Keep the minimum of `now - send_time`, allowing for drift: transit delay only increases it."""
        max_drift_s = MAX_CLOCK_DRIFT * (now - self._offset_update_time)
        self.clock_offset_s = min(self.clock_offset_s + max_drift_s, now - send_time)
        self._offset_update_time = now
