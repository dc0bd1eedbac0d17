"""Results as people read them. For each kind, `_terminal` and `_html` lay out the phrases that `_words` makes."""
