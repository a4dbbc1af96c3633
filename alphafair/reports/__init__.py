"""Figures, tables and pages, drawn from saved results. Nothing here trains."""
