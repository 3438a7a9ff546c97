"""Reading archives and text files, which the usual libraries do not do as users' files need."""
