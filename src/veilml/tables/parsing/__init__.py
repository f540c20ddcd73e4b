"""Reading cells as numbers, dates and categories."""
