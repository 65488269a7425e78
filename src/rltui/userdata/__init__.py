"""Our own files, in the user's platform folders: versioned, written aside and renamed."""
