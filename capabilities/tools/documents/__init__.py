"""The text of files and pages of every kind, and the listing, search and comparison of folders."""
