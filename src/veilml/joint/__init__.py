"""Classifying together with other holders, none of whom shows its rows."""
