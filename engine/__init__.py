"""How a pipeline runs. Only `iterators.ITERATORS_LIST` and `iterators._cleanup` are public."""
