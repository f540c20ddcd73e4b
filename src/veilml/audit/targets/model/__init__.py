"""A model, as a file or a fitted estimator."""
