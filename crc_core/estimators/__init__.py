"""Plain scikit-learn estimators whose fitted state is numbers and arrays."""
