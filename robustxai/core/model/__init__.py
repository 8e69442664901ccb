"""Calling a model: what it expects, the one door to it, and what its replies mean."""
