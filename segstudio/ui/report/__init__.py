"""The Report workspace: the model against a constant k and SLIC, over all the images."""
