"""`uncttp bench`, and the simulated provider that it, the tests and the benchmarks share."""
