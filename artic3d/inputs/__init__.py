"""What a user gives: a folder of photos, an ensemble's file, hints and annotations."""
