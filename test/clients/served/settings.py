"""Connects as the PG* environment variables say."""

import os

SECRET_KEY = "for tests only"
INSTALLED_APPS = ["shelf"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
