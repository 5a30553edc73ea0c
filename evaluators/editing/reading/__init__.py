"""Reading an edited picture by program: it is aligned, and then matched with what the scene can draw."""
