"""The model file: a ZIP archive of a JSON description and plain arrays. See docs/model-files.md."""
