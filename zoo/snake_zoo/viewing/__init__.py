"""Plots, replays, windows, tables and progress."""
