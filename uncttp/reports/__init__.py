"""What people read: the terminal, and the HTML page with its tables and figures."""
