"""Scoring attacks against the true table, which the attacks never see."""
