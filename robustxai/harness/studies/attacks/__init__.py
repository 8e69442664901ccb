"""Attacks against explainers."""
