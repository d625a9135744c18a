"""An output in a few lines, computed by code: a module for each shape."""
