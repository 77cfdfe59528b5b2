"""The one way from an image and a model to a segmentation."""
