"""Neural networks. Importing any module of this package imports torch."""
