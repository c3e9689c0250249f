"""What one server takes on."""

import time

MAX_TABLES = 200
MAX_PARTICIPANTS = 10_000
MAX_MESSAGE_BYTES = 1024
MESSAGES_A_SECOND, MESSAGES_AT_ONCE = 30, 60  # from one seat
JOINS_A_SECOND, JOINS_AT_ONCE = 2, MAX_TABLES
MAX_UNREAD = 512  # messages that wait for a browser, before it is dropped
IDLE_SECONDS = 30  # for which a study keeps a table that nobody is at


class RateLimit:
    """A token bucket."""

    def __init__(self, a_second: float, at_once: int) -> None:
        self._rate, self._most = a_second, at_once
        self._left, self._counted_at = float(at_once), time.monotonic()

    def allows_one(self) -> bool:
        now = time.monotonic()
        self._left = min(self._most, self._left + self._rate * (now - self._counted_at))
        self._counted_at, is_allowed = now, self._left >= 1
        self._left -= is_allowed
        return is_allowed
