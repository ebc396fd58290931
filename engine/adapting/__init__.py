"""`load_state_dict(state, adapt=True)`: carries a cursor over to a pipeline that has changed."""
