"""Which path of relations a question asks for. These modules see no database."""
