"""Finds the powers that agents do not use, and proposes to take them away."""
