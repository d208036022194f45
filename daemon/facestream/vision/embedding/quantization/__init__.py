"""8-bit quantization of the shipped embedding networks at load time."""
