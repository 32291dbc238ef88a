"""From a table's fields to parsed columns: meaning, units, dates and findings in text."""
