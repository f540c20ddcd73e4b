"""The collector's side: from reports to a distribution."""
