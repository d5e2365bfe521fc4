"""What applications call."""

import math
import os
import threading
import weakref
from os import getpid
from typing import NoReturn

from . import server
from .errors import Error
from .supply import Settings, Supply

LARGEST_BLOCK = 1_000_000_000

_allocators: "weakref.WeakSet[Allocator]" = weakref.WeakSet()


class Allocator:
    """Hands out the IDs of one tag, from a block in use and a spare that is fetched early.

        order_ids = Allocator("dbname=shop", "order_id")
        order_ids.next()

    Threads may share one. After a fork the child reserves blocks of its own. It first connects
    when the first ID is wanted.

    conninfo       a libpq connection string or URL. Of several hosts, the primary is used.
    timeout        seconds that a call waits when no ID is left, before it raises Dry
    block_seconds  how long a block should last, and so roughly the outage that is ridden out
    min_block      the first and smallest block
    max_block      the largest block. What is unused when the process ends is a gap.
    max_age        seconds after which a reserved ID is no longer handed out. None is no limit.
    """

    def __init__(self, conninfo: str, tag: str, *, timeout: float = 10, block_seconds: float = 60,
                 min_block: int = 100, max_block: int = 10_000_000, max_age: float | None = None) -> None:
        if not 0 <= timeout <= threading.TIMEOUT_MAX:
            raise ValueError(f"timeout is {timeout}, and must be a finite number of seconds, 0 or more")
        if not 0 < block_seconds < math.inf:
            raise ValueError(f"block_seconds is {block_seconds}, and must be finite and above 0")
        if not 1 <= min_block <= max_block <= LARGEST_BLOCK:
            raise ValueError(f"min_block is {min_block} and max_block {max_block}, "
                             f"and they must be in that order from 1 to {LARGEST_BLOCK}")
        if max_age is not None and not 0 < max_age < math.inf:
            raise ValueError(f"max_age is {max_age}, and must be None, or finite and above 0")
        self._settings = Settings(server.with_defaults(conninfo, timeout), tag, timeout, block_seconds,
                                  int(min_block), int(max_block), max_age)
        self._supply = Supply(self._settings)
        _allocators.add(self)

    def next(self) -> int:
        """The next ID, above every one that this allocator gave before. Raises Dry, Refused or WentBack."""
        supply = self._supply
        # Servers that fork in C, such as uWSGI, do not run Python's fork hooks.
        if supply.pid != getpid():
            supply = self._leave_parent()
        with supply.lock:
            value = supply.cursor
            if value < supply.limit:
                supply.cursor = value + 1
                return value
            return supply.take_slowly()

    __next__ = next

    def __iter__(self) -> "Allocator":
        return self

    def discard(self) -> None:
        """Gives up the unused IDs. Every ID handed out afterwards is reserved after this call."""
        supply = self._own_supply()
        with supply.lock:
            supply.discard()

    def close(self) -> None:
        """Gives up the unused IDs, and stops trying to reach the server."""
        supply = self._own_supply()
        with supply.lock:
            supply.stop(Error("the allocator is closed"))

    def __enter__(self) -> "Allocator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Allocator cannot be copied or pickled: make one in each process")

    def _own_supply(self) -> Supply:
        return self._supply if self._supply.pid == getpid() else self._leave_parent()

    def _leave_parent(self) -> Supply:
        """Drops the parent's IDs, and its lock, which a thread that was not copied may hold."""
        supply = self._supply = Supply(self._settings, self._supply)
        return supply


def _after_fork() -> None:
    """The process ID is not enough: a descendant can be given that of an ancestor that has exited."""
    for allocator in _allocators:
        allocator._leave_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
