"""The provider's side of each outsourcing method: its messages and its solver."""
