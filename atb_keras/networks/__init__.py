"""Keras networks and losses."""
