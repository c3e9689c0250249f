"""The benchmark's suites, their references, and the guard of their held-out players."""
