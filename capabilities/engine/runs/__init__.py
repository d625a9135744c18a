"""A run while it lasts and on disk, with its events and approvals."""
