"""A Model Context Protocol server that offers sandboxes as tools."""
