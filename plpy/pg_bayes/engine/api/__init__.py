"""The only modules that SQL names. A function that needs state takes the Session first.

No exception leaves this package. A result has `error_info` for invalid input, and `page_request`
if SQL must fetch pages and call again.
"""
