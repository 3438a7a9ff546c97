"""Ways to choose few-shot examples. A selector is a function from a pool to a `Selection`."""
