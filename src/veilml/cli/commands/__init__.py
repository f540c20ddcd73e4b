"""One module for each group of commands. Each parses, calls the library and prints."""
