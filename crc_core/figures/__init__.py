"""A table in, a Plotly figure out. Nothing is computed here."""
