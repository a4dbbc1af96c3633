"""A wrapper as SQL, to run in the user's own database."""
