"""Graph neural networks. Only this package imports torch and DGL."""
