"""Binds the vendor's executable rules to columns, and translates them into Assay's rules."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.catalog import ALL, Catalog, FoundColumn
from assay.compat.information_analyzer.definitions import Definitions, blaming
from assay.compat.information_analyzer.formulas import Benchmark, rules_named
from assay.compat.information_analyzer.language import Term, parse_expression
from assay.compat.information_analyzer.markup import flag, number, one_of, required
from assay.compat.information_analyzer.rule_sql import DATA_TYPES, Translator
from assay.engine.expressions import vet
from assay.errors import AssayError, unknown_name
from assay.workspace.tables.model import TableRef

OUTPUT_TYPES = ("FailingRecords", "PassingRecords", "AllRecords", "StatsOnly")


@dataclass(frozen=True)
class BoundRule:
    table: TableRef
    entries: list[dict[str, Any]]
    """The entries for a rules file: first the whole rule and then, for a rule set, each of its members."""
    output: dict[str, str]
    """The columns of its output table, by their titles."""


def expression_of(node: Element) -> Term:
    if not (text := node.findtext("expression", "").strip()):
        raise AssayError("It needs an expression.")
    return parse_expression(text)


def members_of(definition: Element, definitions: Definitions) -> list[Element]:
    """Returns the definitions in a rule set. A plain definition is its own only member."""
    if definition.tag == "DataRuleDefinition":
        return [definition]
    if flag(definition, "separateVariablesByRule"):
        raise AssayError('separateVariablesByRule="true" is not supported. Give the rules different variables.')
    names = dict.fromkeys(required(each, "ruleName").casefold() for each in definition.iter("RuleDefinitionReference"))
    members = [definitions.named("rule definition", name) for name in names]
    if not members or any(member.tag != "DataRuleDefinition" for member in members):
        raise AssayError("A rule set refers to one or more rule definitions, and to no other set.")
    return members


def check_definition(definition: Element, definitions: Definitions) -> None:
    """Validates a definition by translating it, with each variable bound to null, which fits anywhere."""
    with blaming(definition):
        for member in members_of(definition, definitions):
            expression = expression_of(member)
            anything = dict.fromkeys(_variables([expression]), Term("null"))
            Translator(anything, _types(member, definition), lambda *_: "found").condition(expression)


def rules_of_metric(metric: Element, definitions: Definitions) -> list[Element]:
    with blaming(metric):
        for benchmark in metric.iter("MetricBenchmark"):
            Benchmark.of(benchmark)
        rules = [definitions.named("executable rule", name) for name in rules_named(expression_of(metric))]
        if not rules:
            raise AssayError("A metric uses the figures of at least one executable rule, as in Totals.percent_met.")
        return list(dict.fromkeys(rules))


def bind(rule: Element, definitions: Definitions, catalog: Catalog) -> BoundRule:
    with blaming(rule):
        if flag(rule, "excludeDuplicates"):
            raise AssayError('excludeDuplicates="true" is not supported.')
        for benchmark in rule.iter("ValidityBenchmark"):
            Benchmark.of(benchmark)
        definition = definitions.named("rule definition", rule.attrib["of"])
        members = members_of(definition, definitions)
        expressions = [expression_of(member) for member in members]
        columns, constants = _bindings(rule, _variables(expressions), catalog)
        table = _own_table(expressions, columns, catalog)
        bindings: dict[str, str | Term] = {**constants, **{name: column for name, (_, column) in columns.items()}}

        def entry(name: str, parts: Sequence[tuple[Element, Term]]) -> dict[str, Any]:
            lookups: dict[str, Any] = {}

            def look_up(variable: str, reference: str) -> str:
                if not {variable, reference} <= columns.keys():
                    raise AssayError("in_reference_column needs a Column bound on each side.")
                parent, column = columns[reference]
                key = f"{variable} in_reference_column {reference}"
                lookups[key] = {
                    "column": columns[variable].column,
                    "references": {**catalog.locate(parent), "column": column},
                }
                return key

            sql = [Translator(bindings, _types(each, definition), look_up).condition(node) for each, node in parts]
            words = "; ".join(each.findtext("expression", "") for each, _ in parts)
            return {
                "name": name,
                "description": words,
                "check": " AND ".join(sql),
                "as_stored": True,
                "lookups": lookups,
            }

        parts = list(zip(members, expressions, strict=True))
        entries = [entry(rule.attrib["name"], parts)]
        vet(entries[0]["check"])
        if definition.tag == "RuleSetDefinition":
            entries += [entry(f"{rule.get('name')}: {each.get('name')}", [(each, node)]) for each, node in parts]
        return BoundRule(table, entries, _output(rule, table, columns, catalog))


def rules_file(rules: Sequence[BoundRule]) -> dict[str, Any]:
    """Returns the content of a rules file. Several rules serve a metric, which needs no figures of a set's members."""
    if len(rules) == 1:
        return {"rules": rules[0].entries}
    sections: dict[str, Any] = {}
    for rule in rules:
        section = sections.setdefault(f"{rule.table.source}.{glob.escape(rule.table.table)}", {"rules": []})
        section["rules"].append(rule.entries[0])
    return {"tables": sections}


def _variables(expressions: Sequence[Term]) -> list[str]:
    nodes = (node for expression in expressions for node in expression.walk())
    return list(dict.fromkeys(node.text.casefold() for node in nodes if node.kind == "variable"))


def _types(*definitions: Element) -> dict[str, str]:
    variables = (variable for definition in definitions for variable in definition.iter("Variable"))
    declared = ((each.attrib["name"], one_of(each, "dataType", tuple(DATA_TYPES), "any")) for each in variables)
    return {name.casefold(): data_type for name, data_type in declared if data_type != "any"}


def _column(name: str, catalog: Catalog) -> FoundColumn:
    first, *others = catalog.find(name, has_column=True)
    if others or first.column == ALL:
        raise AssayError(f"{name} must name one column.")
    return first


def _bindings(rule: Element, variables: list[str], catalog: Catalog) -> tuple[dict[str, FoundColumn], dict[str, Term]]:
    columns: dict[str, FoundColumn] = {}
    constants: dict[str, Term] = {}
    for binding in rule.iter("Binding"):
        name = required(binding, "var").casefold()
        if name not in variables:
            raise unknown_name("variable", binding.attrib["var"], variables, where="its expression")
        if name in columns or name in constants or len(binding) != 1 or len(binding[0].attrib) != 1:
            raise AssayError(f"Bind {name} once: to a Column, or to a Constant with stringValue or numericValue.")
        (target,) = binding
        if target.tag == "Column":
            columns[name] = _column(target.attrib["name"], catalog)
        elif "stringValue" in target.attrib:
            constants[name] = Term("text", text=target.attrib["stringValue"])
        else:
            constants[name] = Term("number", text=f"{number(required(target, 'numericValue'), 'numericValue'):f}")
    if unbound := [name for name in variables if name not in columns and name not in constants]:
        raise AssayError(f"The variable {unbound[0]} has no Binding.")
    return columns, constants


def _own_table(expressions: Sequence[Term], columns: Mapping[str, FoundColumn], catalog: Catalog) -> TableRef:
    """Returns the one table whose rows the rule checks. Only reference columns may lie in other tables."""
    nodes = [node for expression in expressions for node in expression.walk()]
    references = {id(node.parts[1]) for node in nodes if node.kind == "in_reference_column"}
    used = {node.text.casefold() for node in nodes if node.kind == "variable" and id(node) not in references}
    tables = list(dict.fromkeys(table for name, (table, _) in columns.items() if name in used))
    if not tables:
        raise AssayError("No variable is bound to a Column, so there are no records to check.")
    if len(tables) > 1:
        raise AssayError(
            f"It uses both {catalog.name_of(tables[0])} and {catalog.name_of(tables[1])}, and JoinConditions are not "
            "supported. Use in_reference_column, or bind it to a view that joins the two."
        )
    return tables[0]


def _output(rule: Element, table: TableRef, columns: Mapping[str, FoundColumn], catalog: Catalog) -> dict[str, str]:
    output = {}
    for definition in rule.iter("OutputDefinition"):
        one_of(definition, "type", OUTPUT_TYPES, OUTPUT_TYPES[0])
    for each in rule.iter("OutputColumn"):
        value = required(each, "value")
        is_variable = one_of(each, "type", ("variable", "column")) == "variable"
        match = columns.get(value.casefold()) if is_variable else _column(value, catalog)
        if match is None or match.table != table:
            raise AssayError(f"The OutputColumn {value} is not supported: it is no column of {catalog.name_of(table)}.")
        output[each.attrib["name"]] = match.column
    return output
