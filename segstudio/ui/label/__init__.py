"""The Label workspace: judge tiles and watch the model follow."""
