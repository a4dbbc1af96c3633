"""Wrappers on tables: named columns and groups, fitting, and the wrapper file."""
