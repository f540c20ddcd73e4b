"""The provider's side of the reduced SVM."""
