"""Runs a program to learn what it reads and builds."""
