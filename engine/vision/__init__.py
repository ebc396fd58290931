"""How images are decoded and edited."""
