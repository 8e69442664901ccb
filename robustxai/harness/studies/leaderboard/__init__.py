"""Explainers ranked by their worst result."""
