"""The mathematics of α-trees, on plain arrays."""
