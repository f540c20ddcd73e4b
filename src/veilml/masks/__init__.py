"""The owner's secret transforms and keys. Provider code never imports this."""
