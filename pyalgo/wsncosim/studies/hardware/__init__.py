"""The model against measurements from real motes."""
