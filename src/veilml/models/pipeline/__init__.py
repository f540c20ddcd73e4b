"""Steps of a scikit-learn Pipeline, stored as plain data in front of a model."""
