"""From a sheet to a table: its headers, its patients' rows, and one field for each test."""
