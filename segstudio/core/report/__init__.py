"""A model beside a constant k and SLIC, over many images."""
