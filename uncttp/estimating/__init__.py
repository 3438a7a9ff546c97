"""What `TextClassifier` needs between scikit-learn's arrays and a fit."""
