"""What the readers of calendars and chats share: dates and zones, export folders, topics, and the printed list."""
