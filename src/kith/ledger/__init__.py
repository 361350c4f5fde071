"""The only writer of records and facts. Other packages write through `kith.ledger.writer`."""
