"""The shape of an experiment's config, for those who write runs and those who read them."""

from typing import Any

# The sections of a config that are chosen by name.
CHOICES = ("dataset", "blackbox", "wrapper", "criterion")
# The keys of a section that are no arguments of its class or function.
NOT_SETTINGS = ("name", "_target_", "criteria")


def flattened(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A config's values under the dotted keys that users type."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        name = f"{prefix}{key}"
        flat |= flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
