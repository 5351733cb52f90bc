"""The benchmarks of ops/bench. docs/performance.md describes them."""
