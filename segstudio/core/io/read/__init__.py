"""Reading images, label maps, truths and masks."""
