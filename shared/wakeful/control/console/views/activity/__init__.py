"""What has happened, and what waits for a person."""
