"""Stores IDs from two allocators in turn, for longer than the guard's grace."""

import time

import psycopg

import segid

allocators = [segid.Allocator("", "event_id", max_age=0.5) for _ in range(2)]
with psycopg.connect(autocommit=True) as connection:
    for number in range(100):
        connection.execute("INSERT INTO events VALUES (%s)", [allocators[number % 2].next()])
        time.sleep(0.04)
