"""What a table that meets its criteria can still disclose."""
