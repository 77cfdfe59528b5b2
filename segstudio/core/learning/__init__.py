"""From verdicts to fits, their validation, and the next question."""
