"""What is particular to Snake, to lakes and to any other env."""
