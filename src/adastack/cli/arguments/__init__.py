"""What the user types: options, their values and paths. Nothing here imports a heavy library."""
