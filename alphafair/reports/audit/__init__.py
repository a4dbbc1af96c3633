"""What an audit or a repair found, as text, JSON and a page."""
