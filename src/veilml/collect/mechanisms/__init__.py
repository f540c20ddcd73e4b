"""The respondent's side: how a value is randomized."""
