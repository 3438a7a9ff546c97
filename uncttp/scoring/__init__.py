"""The work of `score`: a saved classifier on a labelled file, alone or against another."""
