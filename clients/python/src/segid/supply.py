"""One process's blocks of one tag, and the thread that fetches the next."""

import logging
import os
import random
import threading
import time
from dataclasses import dataclass

from . import server
from .errors import Dry, Error, Refused, WentBack

PREFETCH_AT = 0.1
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


class Supply:
    """`lock` guards every field. IDs from `cursor` up to `limit` can be taken with nothing else to do."""

    def __init__(self, settings: Settings, parent: "Supply | None" = None) -> None:
        self.pid = os.getpid()
        self.lock = threading.Lock()
        self.cursor = 0
        self.limit = 0

        self._settings = settings
        self._changed = threading.Condition(self.lock)
        self._current = range(0)
        self._spare: range | None = None
        self._fetching = False
        self._failure: Exception | None = None
        self._refusals = 0

        # A child process starts with no IDs, but with what its parent knew of the server.
        self._highest: int = parent._highest if parent else 0
        self._stopped: Error | None = parent._stopped if parent else None

        self._size = settings.min_block
        self._issued_before_current = 0
        self._issued_when_asked = 0
        self._asked_at = time.monotonic()

    def take_slowly(self) -> int:
        """The ID at `limit`, where there is a block to ask for, to switch to or to wait for. Needs `lock`."""
        deadline = time.monotonic() + self._settings.timeout
        refusals = self._refusals
        while self.cursor >= self._current.stop:
            if self._stopped is not None:
                raise type(self._stopped)(*self._stopped.args)
            if self._spare is not None:
                self._switch(self._spare)
            elif self._refusals != refusals:
                raise Refused(f"cannot reserve IDs of tag {self._settings.tag!r}: {self._failure}",
                              getattr(self._failure, "sqlstate", None)) from self._failure
            else:
                self._wait_for_block(deadline)

        if self.cursor >= self.limit:
            self.limit = self._current.stop
            self._ask()
        self.cursor += 1
        return self.cursor - 1

    def stop(self, reason: Error) -> None:
        """Gives up the blocks, and fails every later call. Needs `lock`."""
        self._stopped = self._stopped or reason
        self.limit = 0
        self._current = range(0)
        self._changed.notify_all()

    def _switch(self, block: range) -> None:
        # In an order that repeats no ID if KeyboardInterrupt comes between two lines.
        self._spare = None
        self._issued_before_current += len(self._current)
        self.cursor = block.start
        self._current = block
        self.limit = block.start + int(len(block) * PREFETCH_AT)

    def _wait_for_block(self, deadline: float) -> None:
        self._ask()
        left = deadline - time.monotonic()
        if left <= 0:
            raise Dry(f"no IDs of tag {self._settings.tag!r} are left, and none came in {self._settings.timeout:g} s: "
                      f"{self._failure or 'the server has not answered'}") from self._failure
        self._changed.wait(left)

    def _ask(self) -> None:
        """Has the next block fetched, large enough for block_seconds at the rate since the last request."""
        if self._fetching or self._spare is not None:
            return
        now = time.monotonic()
        issued = self._issued_before_current + self.cursor - self._current.start
        rate = (issued - self._issued_when_asked) / max(now - self._asked_at, 1e-9)
        wanted = min(rate * self._settings.block_seconds, self._size * MAX_GROWTH, self._settings.max_block)
        self._size = max(int(wanted), self._settings.min_block)
        self._asked_at, self._issued_when_asked = now, issued

        threading.Thread(target=self._fetch, args=(self._size,), name="segid", daemon=True).start()
        self._fetching = True

    def _fetch(self, count: int) -> None:
        """The thread: asks until it has a block or a refusal."""
        pause = FIRST_PAUSE_SECONDS
        while True:
            try:
                block = server.reserve(self._settings.conninfo, self._settings.tag, count)
            except Exception as error:
                if pause == FIRST_PAUSE_SECONDS:
                    _log.warning("could not reserve IDs of tag %r: %s", self._settings.tag, error)
                if not self._goes_on_after(error, pause * random.uniform(0.5, 1)):
                    return
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            else:
                self._accept(block)
                return

    def _goes_on_after(self, error: Exception, pause: float) -> bool:
        with self.lock:
            self._failure = error
            if server.may_pass(error):
                return not self._changed.wait_for(lambda: self._stopped is not None, pause)
            self._fetching = False
            self._refusals += 1
            self._changed.notify_all()
            return False

    def _accept(self, block: range) -> None:
        with self.lock:
            self._fetching = False
            self._failure = None
            if block.start <= self._highest:
                # Asking again would soon pass this process's IDs, but not those of the others.
                self.stop(WentBack(
                    f"the server offered ID {block.start} of tag {self._settings.tag!r}, and had given out "
                    f"{self._highest} before. Advance the tag past every ID in use, then restart this process."))
            elif self._stopped is None:
                self._highest = block[-1]
                self._spare = block
                self._changed.notify_all()
