"""How useful a published table is."""
