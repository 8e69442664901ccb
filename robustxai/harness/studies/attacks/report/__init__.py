"""Its words and pictures. No stored result depends on them."""
