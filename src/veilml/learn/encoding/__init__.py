"""Coordinates in which a Gaussian kernel suits a real table.

Each numeric feature passes through a few curves, which tame its outliers and let the model bend
it. A learned linear map then stretches the directions that tell the classes apart.
"""
