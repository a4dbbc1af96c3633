"""The work on a user's own scores, which the commands and the Python functions both call."""
