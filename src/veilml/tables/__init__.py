"""Reading and writing tables, and the schema that turns their columns into features."""
