"""What leaves the program as a file: spreadsheets and printable reports."""
