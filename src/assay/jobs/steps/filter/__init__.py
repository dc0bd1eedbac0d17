"""Steps that send each row to one of several outlets."""
