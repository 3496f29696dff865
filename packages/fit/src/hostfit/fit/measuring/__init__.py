"""Makes the runs of a fit, observes them, and stores them."""
