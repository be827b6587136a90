"""The grammar. Each module reads one kind of phrase, taking its tokens from the sentence into the draft."""
