"""EM-PCA, the universal eigenface, per-person subspaces and the weight equations."""
