"""What runs on the untrusted machine. Nothing here takes a key."""
