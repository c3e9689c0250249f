"""Compiling, its cache, machine instructions and threads. Only this folder imports Numba."""
