"""`make compare`: the guarded wrapper beside other libraries. See docs/reference/comparison.md."""
