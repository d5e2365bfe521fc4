"""Leaf's HTTP interface, and a health check.

Leaf takes any method and an optional closing slash, and replies with the bare ID. It answers every
failure with status 500, an unknown key included, and its callers may depend on that.
"""

import logging

import flask
import psycopg
import waitress

from .. import failures
from ..errors import Error
from .service import NoSnowflakeTag, Service

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
THREADS = 16
# These errors are about the key. Others may name hosts, and so go only to the log.
SHOWN_SQLSTATES = {"22023", "2200H", "42501", "42704", "42809"}

_log = logging.getLogger("segid")


def _reply(text: object, status: int = 200) -> flask.Response:
    return flask.Response(str(text), status, HEADERS, mimetype="text/plain")


def _failed(error: Exception, status: int = 500) -> flask.Response:
    _log.error("%r: %s", flask.request.path, failures.describe(error))
    if isinstance(error, NoSnowflakeTag) or getattr(error, "sqlstate", None) in SHOWN_SQLSTATES:
        return _reply(str(error).splitlines()[0], status)
    return _reply("not available; the service's log says why", status)


def create_app(service: Service) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)

    def segment(key: str) -> flask.Response:
        return _reply(service.segment_id(key))

    def snowflake(key: str) -> flask.Response:
        return _reply(service.snowflake_id())

    def health() -> flask.Response:
        try:
            service.check_health()
        except (Error, psycopg.Error) as error:
            return _failed(error, 503)
        return _reply("ok")

    for ending in "", "/":
        app.add_url_rule("/api/segment/get/<key>" + ending, view_func=segment, methods=METHODS)
        app.add_url_rule("/api/snowflake/get/<key>" + ending, view_func=snowflake, methods=METHODS)
    app.add_url_rule("/health", view_func=health)
    app.register_error_handler(Error, _failed)
    app.register_error_handler(psycopg.Error, _failed)
    return app


def serve(service: Service, address: str) -> None:
    # Waitress warns whenever a request waits for a thread, which is normal under load.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    waitress.serve(create_app(service), listen=address, threads=THREADS)
