"""Numbers that states give to people. All are sensitive."""

from assay.values.classes.checksums import passes_luhn, stdnum, weighted
from assay.values.classes.model import DIGITS, Clue, DataClass, Test

_ANY_ID = "national id|personal id|tax id|social security"

# Spellings that nothing else shares, so that a single value can be told from its surroundings.
DISTINCTIVE = {
    "us_ssn": r"\d{3}-\d\d-\d{4}|\d{3} \d\d \d{4}",
    "uk_nino": r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]",
    "br_cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "es_dni": r"[\dXYZ]\d{7}-?[A-Z]",
    "it_codice_fiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "fr_nir": r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
    "se_personnummer": r"(?:19|20)?\d\d(?:0[1-9]|1[012])[0-3]\d[-+]\d{4}",
    "fi_hetu": r"\d{6}[-+A]\d{3}[\dA-Y]",
    "ch_ahv": r"756\.\d{4}\.\d{4}\.\d\d",
    "cn_resident_id": r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]",
}


def _national_id(name: str, label: str, shape: str, header: str, verify: Test | None, *clues: Clue) -> DataClass:
    return DataClass(name, label, shape, clues, f"{header}|{_ANY_ID}", verify, personal=True, sensitive=True)


def _checked(shortest: int, longest: int, sign: Test | None = None, shape: str | None = None) -> Clue:
    """Returns a clue from a check digit. One value in ten passes that by luck; twice as many are assumed."""
    return Clue((shortest, longest), 0.2, shape, sign, share=0.65, types=DIGITS)


def _passes_nir(value: str) -> bool:
    digits = value.replace(" ", "").replace(".", "")
    return not digits.isdigit() or 97 - int(digits[:13]) % 97 == int(digits[13:])


CLASSES = (
    _national_id(
        "us_ssn",
        "US Social Security number",
        r"\d{3}[ -]?\d\d[ -]?\d{4}",
        "ssn|itin|tin|soc sec",
        lambda text: stdnum("us.ssn", "us.itin")(text.replace(" ", "-")),
        Clue((11, 11), 0.01, r"\d{3}[ -]\d\d[ -]\d{4}", share=0.5),
        Clue((9, 11), 1, share=0.5, types=DIGITS),
    ),
    _national_id(
        "ca_sin",
        "Canadian Social Insurance number",
        r"\d{3}[ -]?\d{3}[ -]?\d{3}",
        "sin|social insurance",
        stdnum("ca.sin"),
        _checked(11, 11, passes_luhn),
        # French company numbers have the same length and check digit.
        Clue((9, 9), 1, sign=passes_luhn, types=DIGITS),
    ),
    _national_id(
        "uk_nino",
        "UK National Insurance number",
        r"(?i:[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?\d\d ?\d\d ?\d\d(?: ?[A-D])?)",
        "nino|ni|national insurance",
        None,
        Clue((9, 13), 0.2, DISTINCTIVE["uk_nino"]),
    ),
    _national_id(
        "br_cpf",
        "Brazilian CPF",
        r"\d{3}\.?\d{3}\.?\d{3}-?\d\d",
        "cpf",
        stdnum("br.cpf"),
        _checked(11, 14, weighted(11, *range(1, 12), remainders=(0, 1))),
    ),
    _national_id(
        "es_dni",
        "Spanish DNI or NIE",
        r"(?i:[\dXYZKLM]-?\d\.?\d{3}\.?\d{3}[ -]?[A-Z])",
        "dni|nie|nif",
        lambda value: stdnum("es.nif")(value.replace(".", "")),
        _checked(9, 12),
    ),
    _national_id(
        "it_codice_fiscale",
        "Italian codice fiscale",
        r"[a-zA-Z]{6}\w\w[a-zA-Z]\w\w[a-zA-Z]\w{3}[a-zA-Z]|\d{11}",
        "codice fiscale|cf",
        stdnum("it.codicefiscale"),
        _checked(16, 16, shape=r"[a-zA-Z]{6}\d\w+"),
    ),
    _national_id(
        "fr_nir",
        "French social security number",
        r"[1-478](?:[ .]?\d){5}[\dAB](?:[ .]?\d){8}",
        "nir|insee",
        stdnum("fr.nir"),
        _checked(15, 21, _passes_nir),
    ),
    _national_id(
        "nl_bsn",
        "Dutch citizen service number",
        r"\d(?:[ .-]?\d){6,8}",
        "bsn|burgerservicenummer",
        stdnum("nl.bsn"),
        _checked(9, 11, weighted(11, -1, *range(2, 10))),
    ),
    _national_id(
        "pl_pesel",
        "Polish PESEL",
        r"\d{11}",
        "pesel",
        stdnum("pl.pesel"),
        _checked(11, 11, weighted(10, 1, 3, 1, 9, 7, 3, 1, 9, 7, 3, 1)),
    ),
    _national_id(
        "se_personnummer",
        "Swedish personal number",
        r"(?:19|20)?\d\d[01]\d{3}[-+]?\d{4}",
        "personnummer|pnr",
        # The day is left unchecked, as people without residence have 60 added to theirs.
        lambda value: passes_luhn(value.replace("-", "").replace("+", "")[-10:]),
        _checked(10, 13, shape=r"(?:19|20)?\d\d(?:0[1-9]|1[012])[0-3]\d[-+]?\d{4}"),
    ),
    _national_id(
        "fi_hetu",
        "Finnish personal identity code",
        r"(?i:\d{6}[-+A-FU-Y]\d{3}[\dA-Y])",
        "hetu|henkilötunnus",
        stdnum("fi.hetu"),
        _checked(11, 11),
    ),
    _national_id(
        "ch_ahv",
        "Swiss social security number",
        r"756\.?\d{4}\.?\d{4}\.?\d\d",
        "ahv|avs",
        stdnum("ch.ssn"),
        _checked(13, 16),
    ),
    _national_id(
        "cn_resident_id",
        "Chinese resident identity number",
        r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dxX]",
        "resident id|id card",
        # The check digit alone: districts come and go, and their people keep their numbers.
        lambda value: stdnum("iso7064.mod_11_2")(value.upper()),
        _checked(18, 18),
    ),
    _national_id(
        "in_aadhaar",
        "Indian Aadhaar number",
        r"[2-9]\d{3}[ -]?\d{4}[ -]?\d{4}",
        "aadhaar|aadhar|uid",
        stdnum("in_.aadhaar"),
        _checked(14, 14),
        Clue((12, 12), 1, types=DIGITS),
    ),
    DataClass(
        "national_id",
        "national id",
        r"[A-Za-z]{0,4}(?:[ ./-]?\d){5,}[\w ./-]{0,5}",
        (Clue((6, 20), 1, types=DIGITS),),
        header="ssn|soc(?:ial)? sec(?:urity)?(?: id)?|national (?:id|identity|insurance)|passport"
        "|dni|nie|cpf|bsn|pesel|aadhaa?r",
        personal=True,
        sensitive=True,
        closed=False,
    ),
)
