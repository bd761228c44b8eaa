"""Questions about whole programs."""
