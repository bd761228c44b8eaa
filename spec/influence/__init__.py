"""Finds whether anything but its inputs can decide which DataFrames a driver builds."""
