"""Figures and tables of saved runs."""
