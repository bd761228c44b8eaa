"""The partial evaluator that turns Python functions into terms."""
