"""The long-lived process that dsh and the commands talk to."""
