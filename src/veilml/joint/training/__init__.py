"""Federated training with secure aggregation."""
