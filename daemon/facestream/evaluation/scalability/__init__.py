"""The scalability experiment of the universal eigenface paper."""
