"""Transformer + DYAN: latents that follow a dictionary of poles."""
