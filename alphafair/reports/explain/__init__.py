"""A wrapper as rules, a drawing, or one row's arithmetic."""
