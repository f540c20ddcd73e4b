"""The reduced SVM on masked rows."""
