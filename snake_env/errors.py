"""How a mistake in the input is told from a bug."""


class InputError(ValueError):
    """Its message says all there is to know, so the command line prints no traceback."""
