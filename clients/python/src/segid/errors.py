"""Why an Allocator has no ID to give."""


class Error(Exception):
    """The base of this package's errors."""


class Dry(Error):
    """The blocks are used up, and no other came in time. The allocator keeps trying."""


class Refused(Error):
    """A failure that waiting will not change, such as an unknown tag or a wrong password.

    `sqlstate` is None if the connection itself failed, since libpq gives no code for that.
    """

    def __init__(self, message: str, sqlstate: str | None = None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class WentBack(Error):
    """The server offered IDs that it had given before, as after a restore. The allocator stops for good."""
