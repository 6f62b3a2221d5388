"""From the cells of a table to typed facts, with the cause of each refused row."""
