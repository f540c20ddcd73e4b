"""How well a model does on a labeled table."""
