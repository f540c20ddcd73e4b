"""HTTP plumbing: the server, the client and tokens."""
