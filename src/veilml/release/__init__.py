"""Models that hold no training row: trained on Taylor features, or converted from an SVM."""
