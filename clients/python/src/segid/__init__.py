"""IDs from blocks reserved in PostgreSQL's segid extension, with no round trip for each."""

from .allocator import Allocator
from .errors import Dry, Error, Refused, WentBack

__all__ = ["Allocator", "Dry", "Error", "Refused", "WentBack"]
