"""Training the network of `merge` and `learned`. Only `descent` imports JAX."""
