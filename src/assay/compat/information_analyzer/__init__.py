"""Translates IBM Information Analyzer's table lists, project XML and rule language, and writes its replies."""

API_PATH = "/ibm/iis/ia/api"
