"""The undecoded packets that a sleeping camera holds, from which decoding can start in the past."""

from collections import deque

from facestream.media.stream_clock import TimedPacket


class PacketBuffer:
    """Groups of pictures (GOPs), oldest first. The first may lack its start, if that was decoded."""

    def __init__(self, first_packet: TimedPacket) -> None:
        self._gops = deque([[first_packet]])
        self.size_bytes = first_packet.size_bytes

    @property
    def has_partial_gop(self) -> bool:
        return not self._gops[0][0].is_keyframe

    @property
    def latest_packet(self) -> TimedPacket:
        return self._gops[-1][-1]

    def append_packet(self, packet: TimedPacket) -> None:
        if packet.is_keyframe:
            self._gops.append([])
        self._gops[-1].append(packet)
        self.size_bytes += packet.size_bytes

    def discard_before(self, timestamp: float) -> None:
        """Discard the GOPs that are not needed to decode from `timestamp`."""
        while len(self._gops) > 1 and self._gops[1][0].timestamp <= timestamp:
            self.size_bytes -= sum(packet.size_bytes for packet in self._gops.popleft())

    def list_packets(self, timestamp: float) -> list[TimedPacket]:
        """Return the packets of the last GOP that starts by `timestamp` and of later ones, or else all."""
        packets: list[TimedPacket] = []
        for gop in reversed(self._gops):
            packets[:0] = gop
            if gop[0].timestamp <= timestamp:
                break
        return packets
