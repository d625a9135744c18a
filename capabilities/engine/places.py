"""Where this copy of Waterline lies, and which version it is."""

from pathlib import Path

VERSION = "0.2.0"
SHIPPED = Path(__file__).resolve().parent.parent  # the folder of the shipped cards
INSTALLATION = SHIPPED.parent
TOOLS = SHIPPED / "tools"
SAMPLES = SHIPPED / "samples"
