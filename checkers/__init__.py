"""One module per question. Each combines proof, search and replay into a `Verdict`."""
