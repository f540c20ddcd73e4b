"""The audit: it plays the adversary on the owner's own file, and scores what came out."""
