"""Opening each kind of thing that can be audited."""
