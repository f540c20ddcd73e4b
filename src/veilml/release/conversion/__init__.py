"""Converting a fitted kernel SVM to weights on Taylor features."""
