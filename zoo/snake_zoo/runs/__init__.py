"""Recipes, training, run folders and loading."""
