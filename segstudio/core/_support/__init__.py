"""What every part uses: compiled kernels, threads, caches, progress and errors."""
