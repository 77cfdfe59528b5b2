"""Files that ship with segstudio: icon, desktop entry, starter models and the model schema."""
