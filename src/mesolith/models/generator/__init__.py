"""The default generator: outlines grown from coarse to fine by learned subdivision."""
