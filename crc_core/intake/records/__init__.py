"""From parsed columns to one record per patient: identity, joining, and the index date."""
