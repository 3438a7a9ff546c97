"""What `fit` learns: heads on a text's words, embedding or hidden state, and the contest that chooses among them."""
