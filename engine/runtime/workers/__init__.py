"""The places where tasks run, behind one interface."""
