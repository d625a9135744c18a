"""Address books as vCards or CSV, and the search in them, for find_contact.py."""
