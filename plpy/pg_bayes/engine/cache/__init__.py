"""All of a connection's state, in one Session object."""
