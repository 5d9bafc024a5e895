"""The parts of the benchmarks: running the tools, caching, summarising and reporting."""
