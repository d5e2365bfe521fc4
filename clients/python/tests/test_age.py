"""max_age and discard, against a real server and with clocks that the test moves."""

import os
import unittest
from collections.abc import Callable
from typing import Any
from unittest import mock

import segid
from segid import server
from servers import PATIENCE_SECONDS, Server, poll, settle


class AgeTest(unittest.TestCase):
    def setUp(self) -> None:
        self.server = Server(self)
        self.server.sql("SELECT segid_create('t')")
        self.monotonic = self.wall = 0.0
        clocks = mock.patch("segid.block.time", monotonic=lambda: self.monotonic, time=lambda: self.wall)
        clocks.start()
        self.addCleanup(clocks.stop)

    def wait(self, seconds: float) -> None:
        self.monotonic += seconds
        self.wall += seconds

    def allocator(self, max_age: float | None = 10, timeout: float = PATIENCE_SECONDS) -> segid.Allocator:
        allocator = segid.Allocator(self.server.conninfo, "t", timeout=timeout, max_block=100, max_age=max_age)
        self.addCleanup(settle)
        self.addCleanup(allocator.close)
        return allocator

    def fill(self, allocator: segid.Allocator) -> int:
        """Draws far enough into a new block that the spare is fetched, and returns the last ID."""
        ids = [allocator.next() for _ in range(20)]
        settle()
        return ids[-1]

    def after_first(self, name: str, action: Callable[[], object]) -> Any:
        """Has `action` run when the first call of that function of segid.server returns."""
        original, actions = getattr(server, name), [action]

        def call(*arguments: object) -> object:
            result = original(*arguments)
            if actions:
                actions.pop()()
            return result

        return mock.patch.object(server, name, call)

    def test_both_blocks_expire_by_either_clock(self) -> None:
        allocator = self.allocator()
        for what, monotonic, wall in ("time passes", 11, 11), ("a suspend", 0, 11), ("a clock set back", 11, -3600):
            last = self.fill(allocator)
            self.monotonic += monotonic
            self.wall += wall
            self.assertEqual(allocator.next(), last // 100 * 100 + 201, what)

    def test_without_max_age_nothing_expires(self) -> None:
        allocator = self.allocator(None)
        self.fill(allocator)
        self.wait(1e9)
        self.assertEqual([allocator.next() for _ in range(100)], list(range(21, 121)))

    def test_a_block_is_renewed_early_and_serves_an_outage_until_max_age(self) -> None:
        allocator = self.allocator()
        self.assertEqual(allocator.next(), 1)
        self.wait(6)
        self.assertEqual(allocator.next(), 2)
        settle()
        self.server.crash()
        self.assertEqual(allocator.next(), 101)
        self.wait(10)
        self.assertEqual(allocator.next(), 102)
        self.wait(0.1)
        with mock.patch("segid.supply.time", monotonic=mock.Mock(side_effect=range(0, 10**6, PATIENCE_SECONDS))):
            self.assertRaises(segid.Dry, allocator.next)

    def test_age_counts_from_the_request(self) -> None:
        with self.after_first("connect", lambda: self.wait(11)):
            self.assertEqual(self.allocator().next(), 1, "a slow connection does not count")
        with self.after_first("query", lambda: self.wait(11)):
            self.assertEqual(self.allocator().next(), 201, "a slow reply does")
        with self.after_first("query", lambda: self.wait(11)):
            allocator = self.allocator(timeout=0)
            self.assertRaises(segid.Dry, allocator.next)
            poll("the late block", lambda: allocator._supply._failure)
            self.assertRaisesRegex(segid.Dry, "longer than max_age", allocator.next)

    def test_a_child_keeps_max_age(self) -> None:
        allocator = self.allocator()
        self.fill(allocator)
        child = os.fork()
        if child == 0:
            ids = []
            try:
                ids.append(allocator.next())
                self.wait(11)
                ids.append(allocator.next())
            finally:
                os._exit(0 if ids == [201, 301] else 1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)

    def test_blocks_are_sized_to_be_used_up_in_time(self) -> None:
        ids = []
        with mock.patch("segid.supply.time", monotonic=lambda: self.monotonic), \
                segid.Allocator(self.server.conninfo, "t", min_block=10, max_age=4) as allocator:
            for _ in range(2000):
                ids.append(allocator.next())
                settle()
                self.wait(0.01)
        self.assertLess(ids[-1], 2200)

    def test_discard(self) -> None:
        allocator = self.allocator(None)
        allocator.discard()
        self.assertEqual(self.fill(allocator), 20)
        allocator.discard()
        self.assertEqual(allocator.next(), 201, "the spare goes too")
        allocator.discard()
        with self.after_first("query", allocator.discard):
            self.assertEqual(allocator.next(), 401, "and so does a block on its way")
