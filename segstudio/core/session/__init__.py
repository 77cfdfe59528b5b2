"""The open project at work: cached images, ladders, the next question, undo and the live model."""
