"""What a program is: types, plans, terms, the lifter and the front ends."""
