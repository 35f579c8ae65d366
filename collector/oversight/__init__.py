"""What a researcher sees of the visits, and decides about them."""
