"""`make bench`: time and memory, as ratios to a floor. See docs/reference/benchmarks.md."""
