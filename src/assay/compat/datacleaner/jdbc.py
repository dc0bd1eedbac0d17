"""Translates JDBC URLs into Assay's database URLs."""

import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode

from assay.compat.datacleaner.plan import DatastoreUrl
from assay.errors import AssayError

_POSTGRES_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey", "options")
_CERTIFIED = "requiressl=true|usessl=true|sslmode=(required|verify.*)|verifyservercertificate=true"


def database_url(jdbc: str, user: str, password: str, path: Callable[[str], Path]) -> DatastoreUrl:
    """Options that only tune the Java driver are left out. Those that ask for TLS or name a schema are kept."""
    if file := re.fullmatch(r"jdbc:sqlite:(?:file:)?([^?]+)(\?.*)?", jdbc):
        url = "sqlite:///" + quote(str(path(file[1])))
        return DatastoreUrl(url, url)
    server = re.fullmatch(r"jdbc:(postgresql|mysql|mariadb):(?://([^/?@]*)/?)?([^?@]*)\??(.*)", jdbc)
    if not server:
        driver = re.match(r"jdbc:\w+", jdbc)
        raise AssayError(
            f"This {driver[0] if driver else 'kind of'} URL is not supported. Use jdbc:postgresql://HOST/DATABASE, "
            "jdbc:mysql://HOST/DATABASE or jdbc:sqlite:FILE, or export the table to a file."
        )
    scheme, host, database, query = server.groups()
    given = dict(parse_qsl(query))
    user, password = given.get("user", user), given.get("password", password)
    options = {}
    if scheme == "postgresql":
        options = {"sslmode": "verify-full"} if given.get("ssl") == "true" else {}
        options |= {name: given[name] for name in _POSTGRES_OPTIONS if name in given}
        if schema := given.get("currentSchema"):
            options["options"] = f"{options.get('options', '')} -csearch_path={schema}".strip()
    elif any(re.fullmatch(_CERTIFIED, f"{name}={value}".lower()) for name, value in given.items()):
        if not (authority := given.get("ssl_ca")):
            raise AssayError("The URL asks for TLS. Add ssl_ca=FILE to it, with the certificate to trust.")
        options = {"ssl_ca": str(path(authority))}
    rest = f"{host or 'localhost'}/{database}" + (f"?{urlencode(options, quote_via=quote)}" if options else "")
    name = quote(user, safe="")
    public = f"{scheme}://{name}@{rest}" if name else f"{scheme}://{rest}"
    return DatastoreUrl(f"{scheme}://{name}:{quote(password, safe='')}@{rest}" if password else public, public)
