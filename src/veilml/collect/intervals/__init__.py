"""Confidence intervals for a reconstructed distribution."""
