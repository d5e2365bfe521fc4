"""A block of IDs, and its age."""

import time
from typing import NamedTuple


class Moment(NamedTuple):
    """A reading of two clocks, since neither is enough to measure an age.

    The monotonic clock may stand still while the machine is suspended, and the wall clock may be
    set back. The larger difference counts, so a wall clock that is set forward only wastes IDs.
    """

    monotonic: float
    wall: float

    @classmethod
    def now(cls) -> "Moment":
        return cls(time.monotonic(), time.time())

    def age(self) -> float:
        return max(time.monotonic() - self.monotonic, time.time() - self.wall)


class Block(NamedTuple):
    """The server reserved `ids` after `requested`, so they are no older than that."""

    ids: range
    requested: Moment
