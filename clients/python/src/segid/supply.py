"""One process's blocks of one tag, and the thread that fetches the next."""

import logging
import os
import random
import threading
import time
from dataclasses import dataclass

from . import failures, server
from .block import Block, Moment
from .errors import Dry, Error, Refused, WentBack

PREFETCH_AT = 0.1
# A block is replaced at this share of max_age, so that no caller has to wait when it expires.
RENEW_AT = 0.5
# A short burst must not be taken for the lasting rate.
MAX_GROWTH = 10
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 1.0

_log = logging.getLogger("segid")


@dataclass(frozen=True)
class Settings:
    conninfo: str
    tag: str
    timeout: float
    block_seconds: float
    min_block: int
    max_block: int
    max_age: float | None

    def seconds_to_last(self) -> float:
        """A block ages as the spare for about as long as it is then in use, and both must fit before renewal."""
        if self.max_age is None:
            return self.block_seconds
        return min(self.block_seconds, self.max_age * RENEW_AT / 2)


class Supply:
    """`lock` guards every field. IDs from `cursor` up to `limit` can be taken with nothing else to do.

    With max_age, `limit` stays 0, so that every call comes to take_slowly and looks at the clock.
    """

    def __init__(self, settings: Settings, parent: "Supply | None" = None) -> None:
        self.pid = os.getpid()
        self.lock = threading.Lock()
        self.cursor = 0
        self.limit = 0

        self._settings = settings
        self._changed = threading.Condition(self.lock)
        self._current = Block(range(0), Moment.now())
        self._prefetch_from: int | None = None
        self._spare: Block | None = None
        self._fetching = False
        self._failure: Exception | None = None
        self._refusals = 0
        self._discards = 0

        # A child process starts with no IDs, but with what its parent knew of the server.
        self._highest: int = parent._highest if parent else 0
        self._stopped: Error | None = parent._stopped if parent else None

        self._size = settings.min_block
        self._issued_before_current = 0
        self._issued_when_asked = 0
        self._asked_at = time.monotonic()

    def take_slowly(self) -> int:
        """The next ID, where there may be a block to ask for, to switch to or to wait for. Needs `lock`."""
        deadline = time.monotonic() + self._settings.timeout
        refusals = self._refusals
        while not self._current_is_usable():
            if self._stopped is not None:
                raise type(self._stopped)(*self._stopped.args)
            if self._spare is not None:
                self._switch(self._spare)
            elif self._refusals != refusals:
                raise Refused(f"cannot reserve IDs of tag {self._settings.tag!r}: {self._cause()}",
                              getattr(self._failure, "sqlstate", None)) from self._failure
            else:
                self._wait_for_block(deadline)

        if self._prefetch_from is not None and (self.cursor >= self._prefetch_from
                                                or self._has_aged(self._current, RENEW_AT)):
            self._prefetch_from = None
            self._allow_fast_draws(self._current.ids.stop)
            self._ask()
        self.cursor += 1
        return self.cursor - 1

    def discard(self) -> None:
        """Gives up the blocks in hand, and any that is on its way. Needs `lock`."""
        self.limit = 0
        self._discards += 1
        self._spare = None
        self._current = self._current._replace(ids=range(self._current.ids.start, self.cursor))
        # A caller that discards often would otherwise waste a full-sized block each time.
        self._size = self._settings.min_block

    def stop(self, reason: Error) -> None:
        """Gives up the blocks, and fails every later call. Needs `lock`."""
        self._stopped = self._stopped or reason
        self.discard()
        self._changed.notify_all()

    def _has_aged(self, block: Block, share: float = 1) -> bool:
        """Whether the block is older than that share of max_age."""
        max_age = self._settings.max_age
        return max_age is not None and block.requested.age() > max_age * share

    def _current_is_usable(self) -> bool:
        """An ageing block gives way to the spare at once, and with no spare it serves until max_age."""
        share = 1 if self._spare is None else RENEW_AT
        return self.cursor < self._current.ids.stop and not self._has_aged(self._current, share)

    def _allow_fast_draws(self, limit: int) -> None:
        if self._settings.max_age is None:
            self.limit = limit

    def _switch(self, block: Block) -> None:
        # In an order that repeats no ID if KeyboardInterrupt comes between two lines.
        self._spare = None
        self._issued_before_current += self.cursor - self._current.ids.start
        self.cursor = block.ids.start
        self._prefetch_from = block.ids.start + int(len(block.ids) * PREFETCH_AT)
        self._current = block
        self._allow_fast_draws(self._prefetch_from)

    def _cause(self) -> str:
        return failures.describe(self._failure) if self._failure else "the server has not answered"

    def _wait_for_block(self, deadline: float) -> None:
        self._ask()
        left = deadline - time.monotonic()
        if left <= 0:
            raise Dry(f"no IDs of tag {self._settings.tag!r} are left, and none came in {self._settings.timeout:g} s: "
                      f"{self._cause()}") from self._failure
        self._changed.wait(left)

    def _ask(self) -> None:
        """Has the next block fetched, large enough to last at the rate since the last request."""
        if self._fetching or self._spare is not None:
            return
        now = time.monotonic()
        issued = self._issued_before_current + self.cursor - self._current.ids.start
        rate = (issued - self._issued_when_asked) / max(now - self._asked_at, 1e-9)
        wanted = min(rate * self._settings.seconds_to_last(), self._size * MAX_GROWTH, self._settings.max_block)
        self._size = max(int(wanted), self._settings.min_block)
        self._asked_at, self._issued_when_asked = now, issued

        threading.Thread(target=self._fetch, args=(self._size,), name="segid", daemon=True).start()
        self._fetching = True

    def _fetch(self, count: int) -> None:
        """The thread: asks until it has a block or a refusal."""
        pause = FIRST_PAUSE_SECONDS
        while True:
            with self.lock:
                discards = self._discards
            try:
                block = server.reserve(self._settings.conninfo, self._settings.tag, count)
            except Exception as error:
                if pause == FIRST_PAUSE_SECONDS:
                    _log.warning("could not reserve IDs of tag %r: %s", self._settings.tag, failures.describe(error))
                if not self._goes_on_after(error, pause * random.uniform(0.5, 1)):
                    return
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            else:
                self._accept(block, discards)
                return

    def _goes_on_after(self, error: Exception, pause: float) -> bool:
        with self.lock:
            self._failure = error
            if failures.may_pass(error):
                return not self._changed.wait_for(lambda: self._stopped is not None, pause)
            self._fetching = False
            self._refusals += 1
            self._changed.notify_all()
            return False

    def _accept(self, block: Block, discards: int) -> None:
        """Keeps the block as the spare, unless it is stale. Then a caller that is waiting asks again."""
        with self.lock:
            self._fetching = False
            self._failure = None
            if block.ids.start <= self._highest:
                # Asking again would soon pass this process's IDs, but not those of the others.
                self.stop(WentBack(
                    f"the server offered ID {block.ids.start} of tag {self._settings.tag!r}, and had given out "
                    f"{self._highest} before. Advance the tag past every ID in use, then restart this process."))
                return
            self._highest = block.ids[-1]
            if self._has_aged(block):
                self._failure = Error(f"a block took longer than max_age ({self._settings.max_age:g} s) to arrive")
            elif self._stopped is None and discards == self._discards:
                self._spare = block
            self._changed.notify_all()
