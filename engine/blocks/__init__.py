"""Many rows at a time, stored by column."""
