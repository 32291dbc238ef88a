"""Omics matrices and voice recordings, joined to the sheet. Nothing here is imported without a layer."""
