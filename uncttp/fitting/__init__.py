"""What `fit` learns: the contest among methods, blending, the confidence and the promise."""
