"""Each real engine as an `Engine`."""
