"""Benchmarks and studies. Run each from the project's root, as `python -m bench.NAME`."""
