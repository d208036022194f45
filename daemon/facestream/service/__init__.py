"""The processes of the live service, and the sockets between them."""
