"""Collecting values that their owners randomise, and learning from them."""
