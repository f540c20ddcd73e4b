"""Attacks on a published table."""
