"""The kinds of decision function that a model can hold."""
