"""Attacks on randomized reports."""
