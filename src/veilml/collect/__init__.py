"""Collecting values that their owners randomize, and learning from them."""
