"""The learning algorithms. They take arrays, and know nothing of files or privacy."""
