"""The benchmarks that `benchmarks.engine` runs. Each takes a `Setting`, and yields the figures of one run."""
