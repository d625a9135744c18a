"""The cards, with the tools that they call, the engine that runs them, and what both have in common."""
