"""Training and prediction on secret shares: what each of the three servers runs."""
