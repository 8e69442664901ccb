"""The audit against attacks and honest models."""
