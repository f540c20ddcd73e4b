"""The SVM on Taylor features, which stores no support vector."""
