"""The only writer of records and facts."""
