"""A fitted wrapper as rules, text, a drawing or SQL."""
