"""One function for each operation: it checks the arguments, and says how to lower them."""
