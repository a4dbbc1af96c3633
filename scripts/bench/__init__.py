"""`make bench`: time and memory, as ratios to a floor. See results/benchmarks.md."""
