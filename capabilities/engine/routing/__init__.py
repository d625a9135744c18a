"""From a goal to a card, and to a tool of that card."""
