"""Stand-ins for the APIs that programs are written in. Each only builds a plan."""
