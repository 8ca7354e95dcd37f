"""Segment Anything 2.1, steered to the stones of a picture. It needs the ``torch`` extra."""
