"""What a wrapper remembers of its fitting rows, so that an audit can tell what has changed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Snapshot:
    """Stored in the wrapper file as it is, so every field is plain, typed data."""
