"""Exponential backoff between retries."""

from dataclasses import dataclass, field


@dataclass
class ExponentialBackoff:
    """A retry delay that doubles from `initial_delay_s` up to `max_delay_s`."""

    initial_delay_s: float
    max_delay_s: float
    _previous_delay_s: float = field(default=0.0, init=False)

    def compute_next_delay(self) -> float:
        """Count one more consecutive failure, and return the seconds to wait before the retry."""
        self._previous_delay_s = min(max(2 * self._previous_delay_s, self.initial_delay_s), self.max_delay_s)
        return self._previous_delay_s

    def reset(self) -> None:
        """Make the next delay `initial_delay_s` again."""
        self._previous_delay_s = 0.0
