"""SQL text. sqlglot only parses it, and what the converter does not know is refused."""
