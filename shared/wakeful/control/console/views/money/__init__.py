"""What has been spent, and what will be."""
