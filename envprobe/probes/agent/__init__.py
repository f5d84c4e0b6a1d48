"""The far side of a connection: answers a remote host's questions where the files are."""
