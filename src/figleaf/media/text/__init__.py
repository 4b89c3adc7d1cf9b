"""Bytes to passages of text, each with its place in the original."""
