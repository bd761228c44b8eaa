"""A user's reducers as monoids."""
