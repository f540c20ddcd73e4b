"""Perturbation of numeric columns."""
