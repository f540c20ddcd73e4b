"""Prediction on rows that are encrypted under CKKS."""
