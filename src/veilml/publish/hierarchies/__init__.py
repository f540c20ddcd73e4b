"""Generalization hierarchies, and the labels of their levels."""
