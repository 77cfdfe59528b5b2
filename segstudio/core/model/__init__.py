"""What is stored and applied: setups, verdicts, fits and the model file."""
