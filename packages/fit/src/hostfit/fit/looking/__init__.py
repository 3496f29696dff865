"""The first step of a fit: what the command does when nothing is changed."""
