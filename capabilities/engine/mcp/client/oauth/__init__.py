"""OAuth for remote servers: finding the authorization server, the visit in a browser, and the tokens afterwards."""
