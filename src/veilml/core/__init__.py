"""What every other layer needs: errors, guarantees, randomness, files, progress."""
