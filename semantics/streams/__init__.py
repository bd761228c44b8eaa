"""Running components and the streams between them."""
