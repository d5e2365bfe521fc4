"""The installed segid-leaf, which must be on PATH, called as Leaf's clients call it."""

import http.client
import re
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from servers import PATIENCE_SECONDS, Server, either, poll

PATHS = ["/api/segment/get/leaf-test", "/api/snowflake/get/test"]
UNAVAILABLE = "not available; the service's log says why"


def run(*arguments: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(["segid-leaf", *arguments], capture_output=True, text=True, timeout=PATIENCE_SECONDS)


class LeafServerTest(unittest.TestCase):
    def setUp(self) -> None:
        self.server = Server(self)
        self.server.sql("""
            CREATE TABLE leaf_alloc AS SELECT 'leaf-test' AS biz_tag, 4001 AS max_id, 2000 AS step;
            SELECT segid_import('leaf_alloc');
            SELECT segid_create_snowflake('flake', node_bits => 0)""")

    def serve(self, *arguments: str) -> "subprocess.Popen[bytes]":
        log = tempfile.NamedTemporaryFile()
        self.addCleanup(log.close)
        process = subprocess.Popen(["segid-leaf", "--listen=127.0.0.1:0", *arguments], stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

        def ports() -> list[str]:
            self.assertIsNone(process.poll(), Path(log.name).read_text())
            return re.findall(r"Serving on http://127.0.0.1:(\d+)\n", Path(log.name).read_text())

        poll("the service", ports)
        self.port = int(ports()[0])
        return process

    def call(self, path: str, method: str = "GET") -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            self.assertEqual(response.headers.get_content_type(), "text/plain")
            return response.status, response.read().decode()
        finally:
            connection.close()

    def assert_fails(self, path: str, cause: str) -> None:
        status, text = self.call(path)
        self.assertEqual(status, 500, text)
        self.assertIn(cause, text)

    def assert_draws_from(self, tag: str, path: str) -> None:
        status, text = self.call(path)
        self.assertEqual(status, 200, text)
        is_recent = f"SELECT abs(extract(epoch FROM issued_at - now())) < 3600 FROM segid_decode('{tag}', {text})"
        self.assertTrue(self.server.sql(is_recent))

    def add_second_snowflake_tag(self) -> None:
        self.server.sql("SELECT segid_create_snowflake('second', node_bits => 0, epoch => 1288834974657)")

    def test_replies(self) -> None:
        process = self.serve(self.server.conninfo)
        self.assertEqual(self.call("/health"), (200, "ok"))
        self.assertEqual(self.call(PATHS[0]), (200, "4002"))
        self.assertEqual(self.call(PATHS[0], "POST"), (200, "4003"))
        self.assertEqual(self.call(PATHS[0] + "/?a=b", "PUT"), (200, "4004"))
        self.assert_fails("/api/segment/get/%3Cb%3E'", "tag \"<b>'\" does not exist")
        self.assert_fails("/api/segment/get/%E8%AE%A2", 'tag "\u8ba2" does not exist')
        self.assert_fails("/api/segment/get/flake", "cannot reserve a block from snowflake tag")
        self.assert_fails("/api/segment/get/" + "x" * 300, "300 bytes long")
        self.assert_fails(PATHS[0] + "%00", UNAVAILABLE)

        self.add_second_snowflake_tag()
        for key in "flake", "test", "leaf-test", "second", "a%00", "test/":
            self.assert_draws_from("flake", "/api/snowflake/get/" + key)
        process.terminate()
        self.assertEqual(process.wait(PATIENCE_SECONDS), 0)

    def test_choice_of_snowflake_tag(self) -> None:
        self.add_second_snowflake_tag()
        self.serve("--snowflake=second", self.server.conninfo)
        self.assert_draws_from("second", "/api/snowflake/get/flake")

        self.serve(self.server.conninfo)
        self.assertEqual(self.call(PATHS[0]), (200, "4002"))
        self.assert_fails("/api/snowflake/get/flake", "2 snowflake tags: start segid-leaf with --snowflake")
        self.server.sql("SELECT segid_drop('flake'), segid_drop('second')")
        self.assert_fails(PATHS[1], "no snowflake tag: create one")
        self.server.sql("SELECT segid_create_snowflake('late', node_bits => 0)")
        self.assert_draws_from("late", PATHS[1])

    def test_mistakes_stop_it_from_starting(self) -> None:
        self.serve(self.server.conninfo)
        for arguments, cause in [
            ([self.server.conninfo + " dbname=missing"], 'database "missing" does not exist'),
            ([self.server.conninfo + " dbname=template1"], "CREATE EXTENSION segid"),
            (["nonsense"], 'missing "="'),
            ([self.server.conninfo + " connect_timeout=soon"], "soon"),
            ([self.server.conninfo, "--snowflake=leaf-test"], "no snowflake tag 'leaf-test'"),
            ([self.server.conninfo, "--listen=8080"], "is not HOST:PORT"),
            ([self.server.conninfo, f"--listen=127.0.0.1:{self.port}"], "cannot listen on"),
        ]:
            result = run("--listen=127.0.0.1:0", *arguments)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(cause, result.stderr)
            self.assertNotIn("Traceback", result.stderr)

    def test_health_follows_the_database(self) -> None:
        self.server.sql("ALTER DATABASE postgres SET segid.leap_after = never")
        stale = Server(self, self.server)
        self.server.crash()
        self.serve(either(self.server, stale))
        self.assertEqual(self.call("/health"), (503, UNAVAILABLE), "a standby is not enough")
        stale.crash()
        self.server.start()
        self.assertEqual(self.call("/health"), (200, "ok"))
        self.assertEqual(self.call(PATHS[0]), (200, "4002"))

        self.server.crash()
        stale.start()
        stale.promote()
        self.assertEqual(self.call("/health"), (200, "ok"))
        poll("the old IDs to be offered", lambda: self.call(PATHS[0])[0] == 500)
        self.assertEqual(self.call("/health"), (503, UNAVAILABLE), "a key has stopped for good")

    def test_restart_and_failover(self) -> None:
        standby = self.server.add_synchronous_standby(self)
        self.serve(either(self.server, standby))
        ids: list[int] = []

        def draw(count: int) -> None:
            with ThreadPoolExecutor(4) as pool:
                replies = list(pool.map(self.call, PATHS * count))
            self.assertEqual([reply for reply in replies if reply[0] != 200], [])
            ids.extend(int(text) for _, text in replies)

        draw(50)
        self.server.crash()
        ids.append(int(self.call(PATHS[0])[1]))
        self.assertEqual(self.call(PATHS[1]), (500, UNAVAILABLE))
        self.server.start()
        draw(100)
        self.server.crash()
        standby.promote()
        draw(1100)
        self.assertEqual(len(set(ids)), 2501)


class UsageTest(unittest.TestCase):
    def test_listens_on_loopback(self) -> None:
        self.assertIn("default: 127.0.0.1:8080", run("--help").stdout)
