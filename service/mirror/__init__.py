"""The mirror itself: its kinds of row, the one ingester that writes them, and ways to read them."""
