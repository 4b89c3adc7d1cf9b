"""Copies of videos and images in which nothing that was found can be seen."""
