"""What people look at: overviews, rows and previews."""
