"""A job that was masked for a provider."""
