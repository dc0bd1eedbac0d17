"""Jobs: graphs of named steps that read, change, analyse and write rows."""
