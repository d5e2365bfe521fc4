"""The command's arguments, and the checks that it makes before it listens."""

import argparse
import logging
import re
import signal
import sys

import psycopg

from .. import failures
from .service import NoSnowflakeTag, Service

_log = logging.getLogger("segid")


def _address(text: str) -> str:
    """Waitress would guess at a missing host or port, and could listen more widely than was meant."""
    match = re.fullmatch(r"(?:\[[^\s\]]+\]|[^\s:]+):([0-9]{1,5})", text)
    if not match or int(match[1]) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080")
    return text


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="segid-leaf", description="Serves segid's IDs over Leaf's HTTP interface. Callers need no password.")
    parser.add_argument("dsn", metavar="DSN", help="a libpq connection string or URL, such as dbname=shop")
    parser.add_argument("--listen", type=_address, default="127.0.0.1:8080", metavar="HOST:PORT",
                        help="default: %(default)s")
    parser.add_argument("--snowflake", metavar="TAG",
                        help="the tag for every snowflake key; needed only if the database has several")
    return parser.parse_args()


def _check(service: Service, snowflake_is_named: bool) -> None:
    """Raises for a mistake in the set-up. An outage is none: the service may start before the database."""
    try:
        _log.info("snowflake IDs come from tag %r", service.find_snowflake_tag())
    except NoSnowflakeTag as error:
        if snowflake_is_named:
            raise
        _log.warning("only segment IDs are served, because %s", error)
    except psycopg.errors.UndefinedTable:
        sys.exit("segid-leaf: this database does not have segid. Check the DSN, or run CREATE EXTENSION segid.")
    except psycopg.Error as error:
        if not failures.may_pass(error):
            raise
        _log.warning("the database is not available yet: %s", failures.describe(error))
    finally:
        service.disconnect()


def main() -> None:
    options = _parse_arguments()
    try:
        from . import web
    except ModuleNotFoundError as error:
        sys.exit(f"segid-leaf: {error}. Install the package with its extra, as in pip install './clients/python[leaf]'")

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # The first process of a container ignores a signal for which it has no handler.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit())
    try:
        service = Service(options.dsn, options.snowflake)
        _check(service, options.snowflake is not None)
    except (NoSnowflakeTag, psycopg.Error, ValueError) as error:
        sys.exit(f"segid-leaf: {failures.describe(error).strip()}")
    try:
        web.serve(service, options.listen)
    except (OSError, ValueError) as error:
        sys.exit(f"segid-leaf: cannot listen on {options.listen}: {error}")
