"""Where the IDs of Leaf's two paths come from."""

import threading
from typing import Any

import psycopg

from .. import failures, server
from ..allocator import Allocator
from ..errors import Error, WentBack

TIMEOUT_SECONDS = 10
SNOWFLAKE_TAGS = "SELECT tag FROM segid.tags WHERE mode = 'snowflake' ORDER BY tag"
SNOWFLAKE_ID = "SELECT segid_next(tag) FROM segid.tags WHERE tag = $1 AND mode = 'snowflake'"


class NoSnowflakeTag(Error):
    """The tag that was named is missing, or none was named and there is not exactly one."""

    def __init__(self, name: str | None, tags: list[str]) -> None:
        if name is not None:
            super().__init__(f"there is no snowflake tag {name!r}")
        elif tags:
            super().__init__(f"there are {len(tags)} snowflake tags: start segid-leaf with --snowflake TAG")
        else:
            super().__init__("there is no snowflake tag: create one with segid_create_snowflake")


class Service:
    """The threads that answer requests share one."""

    def __init__(self, conninfo: str, snowflake_tag: str | None) -> None:
        self._conninfo = server.with_defaults(conninfo, TIMEOUT_SECONDS)
        self._snowflake_tag = snowflake_tag
        self._allocators: dict[str, Allocator] = {}
        self._went_back: str | None = None
        self._local = threading.local()

    def segment_id(self, tag: str) -> int:
        allocator = self._allocators.get(tag) or Allocator(self._conninfo, tag, timeout=TIMEOUT_SECONDS)
        try:
            value = allocator.next()
            # It is kept only once it has worked, so that unknown keys do not pile up.
            self._allocators.setdefault(tag, allocator)
            return value
        except WentBack as error:
            self._went_back = str(error)
            raise
        finally:
            if self._allocators.get(tag) is not allocator:
                allocator.close()

    def snowflake_id(self) -> int:
        """A snowflake ID carries the time, so it cannot come from a block."""
        tag = self._snowflake_tag if self._snowflake_tag is not None else self.find_snowflake_tag()
        rows = self._query(SNOWFLAKE_ID, tag)
        if not rows:
            raise NoSnowflakeTag(tag, [])
        return int(rows[0][0])

    def find_snowflake_tag(self) -> str:
        """The tag that was named, or else the only one.

        The choice lasts, so that creating a second tag does not stop a running service. The key
        never chooses: Leaf's IDs are unique across keys, and those of two tags are not.
        """
        tags = [tag for [tag] in self._query(SNOWFLAKE_TAGS)]
        if self._snowflake_tag is None and len(tags) == 1:
            self._snowflake_tag = tags[0]
        if self._snowflake_tag is None or self._snowflake_tag not in tags:
            raise NoSnowflakeTag(self._snowflake_tag, tags)
        return self._snowflake_tag

    def check_health(self) -> None:
        """Raises unless the primary answers and has segid, and no allocator has stopped for good. Uses no ID."""
        if self._went_back is not None:
            raise WentBack(self._went_back)
        self._query("SELECT FROM segid.tags LIMIT 0")

    def disconnect(self) -> None:
        """Closes the calling thread's connection."""
        connection, self._local.connection = getattr(self._local, "connection", None), None
        if connection is not None:
            connection.close()

    def _query(self, statement: str, *values: str) -> list[list[str]]:
        """Uses the thread's connection, and a new one if that fails, since it may be from before a restart."""
        connection: psycopg.Connection[Any] | None = getattr(self._local, "connection", None)
        if connection is not None:
            try:
                return server.query(connection, statement, *values)
            except psycopg.Error as error:
                if not failures.may_pass(error):
                    raise
                self.disconnect()
        self._local.connection = connection = server.connect(self._conninfo)
        return server.query(connection, statement, *values)
