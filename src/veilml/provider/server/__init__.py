"""The provider's job server."""
