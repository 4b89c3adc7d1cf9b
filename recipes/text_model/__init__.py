"""Builds the text model that figleaf ships."""
