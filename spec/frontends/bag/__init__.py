"""The model's own dataset, with Stratosphere's contracts and delta loops."""
