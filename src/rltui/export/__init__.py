"""Links, copies, downloads, snippets, the clipboard and table files."""
