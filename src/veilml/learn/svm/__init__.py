"""Linear SVM solvers, and the reduced SVM that stands on them."""
