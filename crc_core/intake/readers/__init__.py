"""From a file's bytes to sheets of cells, with one library call for each format."""
