"""What the commands that work on runs share: their options, their plans, and the steps that those take."""
