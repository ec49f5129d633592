"""Learners and planners. Every agent sees only observations and acts through `predict`."""
