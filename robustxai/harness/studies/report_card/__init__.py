"""How real each generator's rows look."""
