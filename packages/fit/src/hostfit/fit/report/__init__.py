"""What a fit says of its result, in words, figures and a page."""
