"""Neural network files and the runtime that executes them."""
