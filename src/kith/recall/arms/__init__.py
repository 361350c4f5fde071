"""The arms of recall. Each ranks in its own way, and fusion joins them."""
