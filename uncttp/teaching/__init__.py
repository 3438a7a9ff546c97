"""A head that the model teaches: what it learns, which texts to ask about next, and when to stop. It makes no call."""
