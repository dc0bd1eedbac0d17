"""Parses XML that is not trusted. A DOCTYPE is refused, since its entities could expand without end, or name files."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from assay.errors import AssayError


def parse_xml(content: bytes | str, subject: str, advice: str, namespace: str | None = None) -> Element:
    """Returns the root. Tags lose this namespace, or any if none is given. An error starts with `subject`."""
    try:
        root: Element = fromstring(content.lstrip(), forbid_dtd=True)
    except DefusedXmlException:
        raise AssayError(f"{subject} has a DOCTYPE, which is not supported. Remove it.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise AssayError(f"{subject} is not valid XML: {error}. {advice}") from None
    for each in root.iter():
        each.tag = each.tag.removeprefix(f"{{{namespace}}}") if namespace else each.tag.rpartition("}")[2]
    return root
