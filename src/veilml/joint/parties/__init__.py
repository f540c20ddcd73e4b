"""The parties, what they agree on, and how they reach each other."""
