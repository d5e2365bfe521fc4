"""Serves Leaf's HTTP interface from segid's tags. Needs Flask and Waitress, and checks no password."""

import argparse
import logging
import threading

import flask
import psycopg
import segid
import waitress

SNOWFLAKE = "SELECT segid_next(tag) FROM segid.tags WHERE tag = %s AND mode = 'snowflake'"
STATUS_OF = {"42704": 404, "42809": 404, "22023": 400, "42501": 403}


def reply(text: object, status: int = 200) -> flask.Response:
    return flask.Response(str(text), status, {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"},
                          mimetype="text/plain")


def create_app(conninfo: str, snowflake_tag: str | None = None) -> flask.Flask:
    app = flask.Flask(__name__)
    allocators: dict[str, segid.Allocator] = {}
    local = threading.local()

    @app.route("/api/segment/get/<key>", methods=["GET", "POST"])
    def segment(key: str) -> flask.Response:
        allocator = allocators.get(key) or segid.Allocator(conninfo, key)
        try:
            value = allocator.next()
            # Kept only once it has worked, so that unknown keys do not pile up.
            allocators.setdefault(key, allocator)
            return reply(value)
        finally:
            if allocators.get(key) is not allocator:
                allocator.close()

    # A snowflake ID carries the time, so it cannot come from a block.
    def draw_snowflake(tag: str) -> flask.Response:
        if not hasattr(local, "connection") or local.connection.closed:
            local.connection = psycopg.connect(conninfo, autocommit=True, target_session_attrs="read-write",
                                               connect_timeout=5, tcp_user_timeout=20_000)
        row = local.connection.execute(SNOWFLAKE, (tag,)).fetchone()
        return reply(row[0]) if row else reply(f"there is no snowflake tag {tag!r}", 404)

    @app.route("/api/snowflake/get/<key>", methods=["GET", "POST"])
    def snowflake(key: str) -> flask.Response:
        try:
            return draw_snowflake(snowflake_tag or key)
        except psycopg.OperationalError:
            # The connection may be from before a restart.
            return draw_snowflake(snowflake_tag or key)

    def failed(error: Exception) -> flask.Response:
        status = STATUS_OF.get(getattr(error, "sqlstate", None) or "")
        if status is not None:
            return reply(str(error).splitlines()[0], status)
        if "\0" in flask.request.path:
            return reply("a key cannot contain a zero byte", 400)
        # The cause may name hosts and roles.
        app.logger.error("%r: %s", flask.request.path, error)
        return reply("no ID is available; the service's log says why", 503)

    app.register_error_handler(segid.Error, failed)
    app.register_error_handler(psycopg.Error, failed)
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conninfo", nargs="?", default="", help="a connection string; else the PG* variables")
    parser.add_argument("--listen", default="127.0.0.1:8080", metavar="HOST:PORT", help="default: %(default)s")
    parser.add_argument("--snowflake", metavar="TAG", help="serve every snowflake key from this tag, as Leaf does")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    waitress.serve(create_app(options.conninfo, options.snowflake), listen=options.listen, threads=16)
