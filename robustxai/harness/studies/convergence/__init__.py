"""IME against its convergence formula."""
