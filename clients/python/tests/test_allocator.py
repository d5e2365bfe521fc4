"""The allocator against real servers. Every ID that a test draws is recorded, and none may come twice."""

import copy
import ctypes
import os
import pickle
import signal
import sys
import threading
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from unittest import mock

import psycopg
import segid
from servers import PATIENCE_SECONDS, Server, either, poll, settle


class AllocatorTest(unittest.TestCase):
    def setUp(self) -> None:
        self.server = Server(self)
        self.server.sql("SELECT segid_create('t')")
        self.ids: list[int] = []

    def tearDown(self) -> None:
        self.assertEqual(len(self.ids), len(set(self.ids)), "an ID came twice")

    def allocator(self, conninfo: str = "", tag: str = "t", timeout: float = PATIENCE_SECONDS,
                  block: int = 100) -> segid.Allocator:
        allocator = segid.Allocator(conninfo or self.server.conninfo, tag, timeout=timeout,
                                    min_block=block, max_block=block)
        self.addCleanup(settle)
        self.addCleanup(allocator.close)
        return allocator

    def draw(self, allocator: segid.Allocator, count: int) -> list[int]:
        ids = []
        for value in islice(allocator, count):
            ids.append(value)
            self.ids.append(value)
        return ids

    def draws(self, allocator: segid.Allocator) -> bool:
        try:
            return bool(self.draw(allocator, 1))
        except segid.Dry:
            return False

    def test_threads_share_blocks(self) -> None:
        allocator = self.allocator(block=10_000)
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(8) as pool:
            for ids in pool.map(self.draw, [allocator] * 8, [20_000] * 8):
                self.assertEqual(ids, sorted(ids))
        self.assertEqual(sorted(self.ids), list(range(1, 160_001)))

    def check_fork(self, fork: Callable[[], int]) -> None:
        allocator = self.allocator()
        self.draw(allocator, 20)
        settle()
        reading, writing = os.pipe()
        # As if another thread were in the middle of a draw.
        with allocator._supply.lock:
            child = fork()
            if child == 0:
                try:
                    signal.alarm(PATIENCE_SECONDS)
                    os.write(writing, " ".join(map(str, self.draw(allocator, 300))).encode())
                finally:
                    os._exit(0)
        os.close(writing)
        self.draw(allocator, 300)
        with open(reading) as pipe:
            self.ids += map(int, pipe.read().split())
        os.waitpid(child, 0)
        self.assertEqual(len(self.ids), 620)

    def test_fork_in_c_without_hooks(self) -> None:
        self.check_fork(ctypes.PyDLL(None).fork)

    def test_fork_to_a_reused_process_id(self) -> None:
        with mock.patch("segid.allocator.getpid", lambda: 1), mock.patch("os.getpid", lambda: 1):
            self.check_fork(os.fork)

    def test_blocks_follow_the_rate(self) -> None:
        now = 0.0
        with mock.patch("segid.supply.time", monotonic=lambda: now), \
                mock.patch("segid.server.reserve", wraps=segid.server.reserve) as reserve, \
                segid.Allocator(self.server.conninfo, "t", block_seconds=10, min_block=10, max_block=3000) as allocator:
            for rate, seconds, size in (100, 40, 1000), (1000, 12, 3000), (5, 2000, 50), (0.1, 2000, 10):
                for _ in range(int(rate * seconds)):
                    self.draw(allocator, 1)
                    settle()
                    now += 1 / rate
                self.assertAlmostEqual(reserve.call_args.args[2], size, delta=1)

    def test_outage_and_restart(self) -> None:
        allocator = self.allocator(timeout=0.2)
        poll("the first block", lambda: self.draws(allocator))
        self.draw(allocator, 19)
        settle()
        self.server.crash()

        self.assertEqual(self.draw(allocator, 180), list(range(21, 201)), "both blocks are served")
        poll("a failed attempt", lambda: allocator._supply._failure)
        with self.assertRaisesRegex(segid.Dry, "no IDs of tag 't' are left.*connection"):
            allocator.next()
        self.server.start()
        poll("a new block", lambda: self.draws(allocator))
        self.assertGreater(self.ids[-1], 200)

    def test_failover_under_load(self) -> None:
        self.server.sql("SELECT segid_alter('t', step => 100, max_step => 100)")
        standby = self.server.add_synchronous_standby(self)
        done = threading.Event()

        def work(allocator: segid.Allocator) -> None:
            while not done.is_set():
                self.draw(allocator, 10)

        with ThreadPoolExecutor(3) as pool:
            workers = [pool.submit(work, self.allocator(either(standby, self.server))) for _ in range(3)]
            try:
                poll("IDs from the primary", lambda: len(self.ids) > 2000)
                self.server.crash()
                before = len(self.ids)
                standby.promote()
                poll("IDs from its successor", lambda: len(self.ids) > before + 2000 or any(w.done() for w in workers))
            finally:
                done.set()
            for worker in workers:
                worker.result()

    def test_no_block_before_the_standby_has_it(self) -> None:
        standby = self.server.add_synchronous_standby(self)
        standby.crash()
        allocator = self.allocator(timeout=0.2)
        self.assertFalse(self.draws(allocator))
        poll("the claim", lambda: self.server.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
        self.assertFalse(self.draws(allocator))
        standby.start()
        poll("the acknowledged block", lambda: self.draws(allocator))

    def test_it_goes_on_after_a_failover_that_lost_claims(self) -> None:
        stale = Server(self, self.server)
        stale.promote()
        allocator = self.allocator(either(self.server, stale))
        self.draw(allocator, 20)
        settle()
        self.server.crash()
        self.draw(allocator, 1000)
        self.assertEqual(self.ids, sorted(set(self.ids)))
        self.assertGreater(self.ids[-1], 10**13)

    def test_a_server_that_went_back_stops_it(self) -> None:
        self.server.sql("ALTER DATABASE postgres SET segid.leap_after = never")
        stale = Server(self, self.server)
        stale.promote()
        allocator = self.allocator(either(self.server, stale))
        self.draw(allocator, 20)
        settle()
        self.server.crash()
        with self.assertRaisesRegex(segid.WentBack, "offered ID 1 .* 200 before"):
            self.draw(allocator, 1000)
        self.assertRaises(segid.WentBack, allocator.next)

    def test_a_hung_connection_is_replaced(self) -> None:
        allocator = self.allocator(timeout=0)
        with psycopg.connect(self.server.conninfo) as locker, mock.patch("segid.server.REPLY_SECONDS", 2):
            locker.execute("LOCK segid.tags")
            self.assertFalse(self.draws(allocator))
            query = "SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'segid' AND query LIKE '%reserve%'"
            poll("the request", lambda: self.server.sql(query))
            backend = self.server.sql(query)
            os.kill(backend, signal.SIGSTOP)
            self.addCleanup(os.kill, backend, signal.SIGCONT)
            locker.commit()
            poll("a block on another connection", lambda: self.draws(allocator))

    def test_the_last_ids_of_a_tag(self) -> None:
        self.server.sql("SELECT segid_create('small', max_value => 250)")
        with self.assertRaises(segid.Refused) as caught:
            self.draw(self.allocator(tag="small"), 251)
        self.assertEqual((caught.exception.sqlstate, self.ids), ("2200H", list(range(1, 251))))

    def test_refusals_come_at_once(self) -> None:
        self.server.sql("SELECT segid_create_snowflake('flake', node_bits => 0); CREATE ROLE stranger LOGIN")
        began = time.monotonic()
        for user, tag, sqlstate in ("", "'; --", "42704"), ("", "flake", "22023"), (" user=stranger", "t", "42501"):
            allocator = self.allocator(self.server.conninfo + user, tag)
            with self.assertRaisesRegex(segid.Refused, tag) as caught:
                allocator.next()
            self.assertEqual(caught.exception.sqlstate, sqlstate)
        self.assertLess(time.monotonic() - began, PATIENCE_SECONDS)

        self.server.sql("SELECT segid_grant('t', 'stranger')")
        self.assertEqual(self.draw(allocator, 1), [1], "a refusal is not remembered")
        allocator.close()
        self.assertRaisesRegex(segid.Error, "closed", allocator.next)


class ArgumentTest(unittest.TestCase):
    def test_bad_arguments(self) -> None:
        for name, value in ("timeout", -1), ("timeout", float("nan")), ("block_seconds", 0), ("min_block", 0), \
                ("max_block", 99), ("max_block", 10**9 + 1), ("max_age", 0), ("max_age", float("nan")):
            self.assertRaisesRegex(ValueError, name, segid.Allocator, "", "t", **{name: value})
        self.assertRaises(psycopg.ProgrammingError, segid.Allocator, "no such thing", "t")

    def test_ids_cannot_be_copied(self) -> None:
        ids = segid.Allocator("", "t")
        self.assertRaisesRegex(TypeError, "cannot be copied", copy.copy, ids)
        self.assertRaisesRegex(TypeError, "cannot be copied", copy.deepcopy, ids)
        self.assertRaisesRegex(TypeError, "cannot be copied", pickle.dumps, ids)
