"""Attacks on a masked job."""
