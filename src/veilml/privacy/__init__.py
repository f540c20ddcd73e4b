"""Differential privacy: noise, private statistics, and the accounting of epsilon."""
