"""The columns of each table, and their layout."""
