"""Which failures are refused at once, and which are waited for."""

import os
import selectors
import unittest
from unittest import mock

import psycopg
import segid
from segid import failures, server
from servers import PATIENCE_SECONDS, Server, either, poll, settle


class FailureTest(unittest.TestCase):
    def setUp(self) -> None:
        self.server = Server(self)
        self.server.sql("SELECT segid_create('t'); SELECT segid_grant('t', 'public')")

    def allocator(self, conninfo: str) -> segid.Allocator:
        allocator = segid.Allocator(conninfo, "t", timeout=PATIENCE_SECONDS)
        self.addCleanup(settle)
        self.addCleanup(allocator.close)
        return allocator

    def assert_waits(self, conninfo: str, cause: str) -> None:
        with segid.Allocator(conninfo, "t", timeout=0) as allocator:
            self.assertRaises(segid.Dry, allocator.next)
            poll("a failed attempt", lambda: allocator._supply._failure)
            self.assertTrue(allocator._supply._fetching, "it keeps trying")
            self.assertRaisesRegex(segid.Dry, cause, allocator.next)
        settle()

    def test_mistakes_are_refused(self) -> None:
        self.server.sql("CREATE ROLE locked; CREATE ROLE banned LOGIN; CREATE ROLE app LOGIN PASSWORD 'right';"
                        "REVOKE CONNECT ON DATABASE template1 FROM public")
        self.server.set_hba("local all app scram-sha-256", "local all banned reject")
        for options, cause in [
            ("dbname=missing", 'database "missing" does not exist'),
            ("user=missing", 'role "missing" does not exist'),
            ("user=locked", "not permitted to log in"),
            ("user=banned", "pg_hba.conf rejects"),
            ("user=app", "no password supplied"),
            ("user=app password=wrong", "password authentication failed"),
            ("user=app password=right dbname=template1", "permission denied for database"),
            ("user=app password=right channel_binding=require", "channel binding"),
            ("dbname=template1", "segid_reserve.* does not exist"),
            ("options='-c nonsense=1'", "unrecognized configuration parameter"),
            ("sslmode=nonsense", "invalid sslmode value"),
            ("port=nonsense", "invalid integer value"),
            ("port=99999", "invalid port number"),
            ("port=1,2", "could not match"),
            ("service=missing", "service.* not found"),
            ("connect_timeout=nonsense", "nonsense"),
        ]:
            with self.subTest(options):
                self.assertRaisesRegex(segid.Refused, cause, self.allocator(f"{self.server.conninfo} {options}").next)

        allocator = self.allocator(f"host={self.server.host}/down,{self.server.host} dbname=late")
        self.assertRaisesRegex(segid.Refused, 'database "late"', allocator.next)
        self.server.sql("CREATE DATABASE late")
        with psycopg.connect(f"{self.server.conninfo} dbname=late", autocommit=True) as connection:
            connection.execute("CREATE EXTENSION segid; SELECT segid_create('t')")
        self.assertEqual(allocator.next(), 1, "a refusal is not remembered")

    def test_outages_are_waited_for(self) -> None:
        self.server.sql("CREATE ROLE busy LOGIN CONNECTION LIMIT 0")
        self.assert_waits(self.server.conninfo + " user=busy", "too many connections")
        self.assert_waits(self.server.conninfo + " dbname=template0", "not currently accepting connections")
        standby = Server(self, self.server)
        self.server.crash()
        self.assert_waits(self.server.conninfo, "Is the server running")
        self.assert_waits(either(self.server, standby), "read-only")

    def test_a_connection_lost_in_a_query_is_an_outage(self) -> None:
        first, second = server.connect(self.server.conninfo), server.connect(self.server.conninfo)
        for connection in first, second:
            self.addCleanup(connection.close)
            with self.assertRaises(psycopg.Error) as caught:
                server.query(connection, "SELECT pg_terminate_backend(pg_backend_pid())")
            self.assertTrue(failures.may_pass(caught.exception), caught.exception)
            self.server.crash()

    def test_sockets_are_not_used_as_files(self) -> None:
        """On Windows a socket is no file descriptor, and select is the only way to wait for one."""
        refuse = mock.Mock(side_effect=NotImplementedError("not on Windows"))
        with mock.patch.multiple(os, dup=refuse, dup2=refuse, read=refuse, write=refuse, close=refuse), \
                mock.patch("selectors.DefaultSelector", selectors.SelectSelector):
            self.assertEqual(self.allocator(self.server.conninfo).next(), 1)
