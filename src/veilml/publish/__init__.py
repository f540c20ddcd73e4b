"""Publishing a table: generalisation, perturbation, and what they cost."""
