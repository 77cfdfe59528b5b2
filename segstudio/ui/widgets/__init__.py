"""Views that several workspaces use. They draw, and emit what the user asks for."""
