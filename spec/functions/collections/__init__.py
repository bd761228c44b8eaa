"""Functions of arrays, maps and structs, and those that give rows."""
