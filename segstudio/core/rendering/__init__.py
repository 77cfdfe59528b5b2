"""Pictures of images, regions and k maps."""
