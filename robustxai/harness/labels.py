"""The words that stand in a cell's labels where there is no attack or generator to name."""

CONTROL = "none"
BLIND = "blind"
NO_GENERATOR = "built-in"
PUBLISHED_ROWS = "published"
