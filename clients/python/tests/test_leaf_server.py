"""The HTTP example as a process of its own, called as Leaf's clients call it."""

import http.client
import re
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from servers import PATIENCE_SECONDS, Server, either, poll

EXAMPLE = Path(__file__).parent.parent / "examples" / "leaf_server.py"
PATHS = ["/api/segment/get/leaf-test", "/api/snowflake/get/flake"]


class LeafServerTest(unittest.TestCase):
    def setUp(self) -> None:
        self.server = Server(self)
        self.server.sql("""
            CREATE TABLE leaf_alloc AS SELECT 'leaf-test' AS biz_tag, 4001 AS max_id, 2000 AS step;
            SELECT segid_import('leaf_alloc');
            SELECT segid_create_snowflake('flake', node_bits => 0)""")

    def serve(self, *arguments: str) -> None:
        log = tempfile.NamedTemporaryFile()
        self.addCleanup(log.close)
        process = subprocess.Popen([sys.executable, EXAMPLE, "--listen=127.0.0.1:0", *arguments], stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

        def ports() -> list[str]:
            self.assertIsNone(process.poll(), Path(log.name).read_text())
            return re.findall(r"Serving on http://127.0.0.1:(\d+)\n", Path(log.name).read_text())

        poll("the service", ports)
        self.port = int(ports()[0])

    def call(self, path: str, method: str = "GET") -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            self.assertEqual(response.headers.get_content_type(), "text/plain")
            return response.status, response.read().decode()
        finally:
            connection.close()

    def test_replies(self) -> None:
        self.serve(self.server.conninfo)
        self.assertEqual(self.call(PATHS[0]), (200, "4002"))
        self.assertEqual(self.call(PATHS[0], "POST"), (200, "4003"))
        flake = self.call(PATHS[1])[1]
        is_recent = f"SELECT issued_at > now() - '1h'::interval FROM segid_decode('flake', {flake})"
        self.assertTrue(self.server.sql(is_recent))

        for path, status, cause in [
            ("segment/get/%3Cb%3E'", 404, "tag \"<b>'\" does not exist"),
            ("segment/get/flake", 400, "cannot reserve a block from snowflake tag"),
            ("segment/get/" + "x" * 300, 400, "300 bytes long"),
            ("segment/get/a%00", 400, "zero byte"),
            ("snowflake/get/a%00", 400, "zero byte"),
            ("snowflake/get/other", 404, "no snowflake tag 'other'"),
            ("snowflake/get/leaf-test", 404, "no snowflake tag 'leaf-test'"),
        ]:
            result = self.call("/api/" + path)
            self.assertEqual(result[0], status, result)
            self.assertIn(cause, result[1])

    def test_one_snowflake_tag_for_any_key(self) -> None:
        self.serve("--snowflake=flake", self.server.conninfo)
        self.assertLess(int(self.call("/api/snowflake/get/a")[1]), int(self.call("/api/snowflake/get/b")[1]))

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
        self.assertEqual(self.call(PATHS[1]), (503, "no ID is available; the service's log says why"))
        self.server.start()
        draw(100)
        self.server.crash()
        standby.promote()
        draw(1100)
        self.assertEqual(len(set(ids)), 2501)

    def test_is_short_and_listens_on_loopback(self) -> None:
        self.assertLess(len(EXAMPLE.read_text().splitlines()), 100)
        usage = subprocess.run([sys.executable, EXAMPLE, "--help"], check=True, capture_output=True, text=True).stdout
        self.assertIn("default: 127.0.0.1:8080", usage)
