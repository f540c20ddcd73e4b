"""Attacks on a released model."""
