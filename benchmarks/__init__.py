"""Speed and memory beside the peers. Run ``python -m benchmarks``; docs/benchmarks.md has the method."""
