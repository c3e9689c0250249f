"""Worker processes on this machine, and packing work for other processes."""
