"""The card format: its records, its markdown, advice on writing it well, and the files in a home."""
