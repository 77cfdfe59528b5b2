"""The session as Qt signals, and what the workspaces share."""
