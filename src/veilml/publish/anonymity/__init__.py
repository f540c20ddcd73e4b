"""k-anonymity, l-diversity and t-closeness: the searches, and a separate check."""
