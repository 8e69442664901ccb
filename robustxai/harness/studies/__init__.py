"""One kind of suite a file. Each turns its suite into jobs, with every mistake found first."""
