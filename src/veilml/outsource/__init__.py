"""Training on a provider's machine from masked rows."""
