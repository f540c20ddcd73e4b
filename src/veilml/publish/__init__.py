"""Publishing a table: generalization, perturbation, and what they cost."""
