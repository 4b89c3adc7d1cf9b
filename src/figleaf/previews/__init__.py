"""Looks again at files that a case lists: pictures, clips and passages, for a person."""
