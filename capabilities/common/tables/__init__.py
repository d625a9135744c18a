"""Tables as people save them, their types, and read-only SQL over them, for query_table.py."""
