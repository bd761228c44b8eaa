"""Questions about reducers, combiners and collectives."""
