"""Throwaway PostgreSQL servers on unix sockets, for tests. initdb and pg_ctl must be on PATH."""

import subprocess
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg

PATIENCE_SECONDS = 120


def poll(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out waiting for {what}")
        time.sleep(0.01)


def settle() -> None:
    """Waits until no block is on its way."""
    poll("the fetch to end", lambda: all(thread.name != "segid" for thread in threading.enumerate()))


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class Server:
    """A new server with the extension, or a standby of another. It lasts as long as the test."""

    def __init__(self, test: unittest.TestCase, primary: "Server | None" = None) -> None:
        folder = tempfile.TemporaryDirectory()
        test.addCleanup(folder.cleanup)
        self.host = folder.name
        self.conninfo = f"host={self.host} dbname=postgres"
        self._data = Path(self.host, "data")

        if primary:
            _run("pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf",
                 "--host", primary.host, "--pgdata", self._data)
        else:
            _run("initdb", "--no-sync", "--auth=trust", "--no-locale", "--encoding=UTF8", "--wal-segsize=1", self._data)
        with open(self._data / "postgresql.conf", "a") as conf:
            conf.write(f"listen_addresses = ''\nunix_socket_directories = '{self.host}'\nfsync = off\n")
        self.start()
        test.addCleanup(self.crash)
        if not primary:
            self.sql("CREATE EXTENSION segid")

    def _control(self, *arguments: str) -> None:
        _run("pg_ctl", "--wait", "--pgdata", self._data, "--log", Path(self.host, "log"), *arguments)

    def start(self) -> None:
        self._control("start")

    def crash(self) -> None:
        if (self._data / "postmaster.pid").exists():
            self._control("stop", "--mode=immediate")

    def set_hba(self, *lines: str) -> None:
        """Puts these rules before the one that trusts everybody."""
        (self._data / "pg_hba.conf").write_text("\n".join([*lines, "local all all trust\n"]))
        self.crash()
        self.start()

    def promote(self) -> None:
        self.sql("ALTER SYSTEM RESET synchronous_standby_names")
        self._control("reload")
        self._control("promote")

    def add_synchronous_standby(self, test: unittest.TestCase) -> "Server":
        standby = Server(test, self)
        self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self._control("reload")
        poll("the standby", lambda: self.sql("SELECT sync_state = 'sync' FROM pg_stat_replication"))
        return standby

    def sql(self, query: str) -> Any:
        """The first value of the result, if any."""
        with psycopg.connect(self.conninfo, autocommit=True) as connection:
            cursor = connection.execute(query)
            row = cursor.fetchone() if cursor.description else None
            return row[0] if row else None


def either(*servers: Server) -> str:
    """A connection string that names them all."""
    return f"host={','.join(server.host for server in servers)} dbname=postgres"
