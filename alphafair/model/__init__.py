"""The fitted wrapper: fitting, routing rows, composing, and the wrapper file."""
