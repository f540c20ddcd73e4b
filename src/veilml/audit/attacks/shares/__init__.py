"""Attacks on what one server sees of a job on secret shares."""
