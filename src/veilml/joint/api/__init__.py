"""The public parties: each runs on its own machine, and talks to the others over HTTP."""
