"""Prints the seconds that one ID of tag t takes, by "select" or from "blocks"."""

import sys
import time
from collections.abc import Callable

import psycopg
import segid


def seconds_each(draw: Callable[[], object], count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        draw()
    return (time.perf_counter() - began) / count


if sys.argv[1] == "select":
    with psycopg.connect("", autocommit=True) as connection:
        print(seconds_each(lambda: connection.execute("SELECT segid_next('t')").fetchone(), 10_000))
else:
    with segid.Allocator("", "t") as allocator:
        print(seconds_each(allocator.next, 2_000_000))
