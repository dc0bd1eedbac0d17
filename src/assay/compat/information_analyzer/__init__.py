"""IBM Information Analyzer: its table lists, project XML, rule language and replies."""

API_PATH = "/ibm/iis/ia/api"
