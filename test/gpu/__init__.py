"""The checks and benchmarks of tools/gpu-check. Only `bundle` and `graph` need the checkout."""
