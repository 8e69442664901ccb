"""Plots, pages and terminal tables, drawn from plain frames."""
