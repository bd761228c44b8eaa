"""The meaning of plans and terms, on plain bags and values."""
