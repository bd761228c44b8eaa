"""A plan as rows of terms."""
