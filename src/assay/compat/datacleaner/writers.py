"""Translates the components that write rows."""

from assay.compat.datacleaner import text
from assay.compat.datacleaner.component import Input, analyzer
from assay.compat.datacleaner.configuration import resource_path
from assay.compat.datacleaner.plan import DatastoreUrl
from assay.compat.datacleaner.properties import Property, enum, flag
from assay.compat.datacleaner.use import Use
from assay.errors import AssayError
from assay.sources.names import unique_names


@analyzer(
    "Create CSV file",
    Input("Columns", many=True),
    Property("File", "File", required=True),
    Property("Separator char", "char", ","),
    Property("Quote char", "Character", '"'),
    Property("Escape char", "Character", "\\"),
    flag("Include header", True),
    Property("Encoding", "String", "UTF-8"),
    Property("Fields", "String[]"),
    flag("Overwrite file if exists", False),
    aliases=("Write to CSV file",),
)
def _csv(use: Use) -> None:
    path = resource_path(use["File"])
    names = unique_names(use["Fields"] or [column.label for column in use.columns])
    if len(names) != len(use.columns):
        raise AssayError(f"The property 'Fields' needs one name for each of the {len(use.columns)} inputs.")
    use.own_label = path.name
    use.result(
        "write",
        text.inserts,
        to=path,
        columns=use.names,
        names=None if names == use.names else names,
        delimiter=use["Separator char"],
        quote=use["Quote char"] or "none",
        escape=use["Escape char"] or "none",
        quote_all=bool(use["Quote char"]),
        header=use["Include header"],
        encoding=use["Encoding"],
        overwrite=use["Overwrite file if exists"],
        make_folder=True,
    )


@analyzer(
    "Insert into table",
    Input("Values", many=True),
    Input("Additional error log values", many=True, required=False),
    Property("Datastore", "UpdateableDatastore", required=True),
    Property("Schema name", "String"),
    Property("Table name", "String", required=True),
    Property("Column names", "String[]", required=True),
    enum("Truncate table", "boolean", FALSE="append", TRUE="replace"),
    Property("Buffer size", "WriteBufferSizeOption"),
    enum("How to handle insertion errors?", "ErrorHandlingOption", STOP_JOB=None),
    Property("Error log file location", "File"),
)
def _insert(use: Use) -> None:
    table = use.configuration.datastore(use["Datastore"]).table(use["Table name"], use["Schema name"])
    if not isinstance(table.options["source"], DatastoreUrl):
        raise AssayError("'Insert into table' supports only a <jdbc-datastore>. For a file, use 'Create CSV file'.")
    names = [table.column(name) for name in use["Column names"]]
    if len(set(names)) != len(use.columns):
        raise AssayError(f"The property 'Column names' needs one name for each of the {len(use.columns)} values.")
    use.own_label = f"{use['Datastore']} - {use['Table name']}"
    rows = use.renamed(use.rows(use.branch), dict(zip(names, use.names, strict=False)))
    options = {"to": table.options["source"], "table": table.options["table"], "mode": use["Truncate table"]}
    use.show(use.add("write-table", rows, **options), text.inserts)
