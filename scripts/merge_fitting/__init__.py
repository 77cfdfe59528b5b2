"""The parts of fit_merge.py."""
