"""Workers, preferences and the theme."""
