"""The dashboard's shared widgets and session state."""
