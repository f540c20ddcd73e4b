"""Arrays in, arrays out: kernels, the Newton solver and the parameter search."""
