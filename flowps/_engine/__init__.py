"""Window construction, and the compiled kernels that fit a learner in each window."""
