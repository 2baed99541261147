"""What can run, what starts it, and what it keeps."""
