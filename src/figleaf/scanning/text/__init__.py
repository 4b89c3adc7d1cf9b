"""From scores of passages to results, for strings, files, subtitles and rows."""
