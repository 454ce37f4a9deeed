"""Turns counts and tokens into scores. Nothing here holds state beyond one scorer."""
