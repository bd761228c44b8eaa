"""Runs a whole script in the lifter, with what it prints and saves as its outcome."""
