"""What `emberwatch check` tries and says: a module for each subject."""
