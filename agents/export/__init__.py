"""A fighter as one Kaggle submission, assembled from the source of this package."""
