"""Values made of terms, and the machine that explores the paths of code on them."""
