"""What flowlaw writes: JSON, pictures, pages and tests."""
