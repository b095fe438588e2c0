"""Measurements that the docs quote. Run them from the top of the checkout, as `python -m benchmarks.speed`."""
