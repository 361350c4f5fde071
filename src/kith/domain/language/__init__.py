"""Reading text without a model: words, accents and English dates."""
