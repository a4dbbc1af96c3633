"""Offsets for a guarded wrapper's leaves that meet its constraints at least cost."""
