"""Taylor features of the Gaussian kernel, and solvers for them."""
