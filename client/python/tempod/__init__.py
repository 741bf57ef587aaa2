"""Python parts of tempod."""
