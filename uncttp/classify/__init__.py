"""All that labelling a text needs: the pipeline, its features and prompts, and its file."""
