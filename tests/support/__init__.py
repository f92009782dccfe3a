"""Real processes in a throwaway home, for the tests, the demo and the benchmarks. Only the model is scripted."""
