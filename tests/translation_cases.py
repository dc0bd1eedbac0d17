"""Awkward values, and SQL to try on them. Each group of cases says which databases must translate it."""

import datetime
import random
import re
from decimal import Decimal

# The first values of each column are ordinary, and no database may be in doubt about them.
ORDINARY_ROWS = 6
_TEXTS = [
    *("abc", "ABC", "a_c", "12", "a b", None, "", " ", "abc ", " abc", "Abc", "a%c", "a\\c", "a'c", 'a"c'),
    *("a!c", "a.c", "a\nc", "abc\n", "a\rc", "\t", "\xa0", "\u2003\x1f", "\xa0abc\u3000", "é", "É", "e"),
    *("e\u0301", "ß", "ss", "İ", "ı", "\u212a", "ſ", "k", "١٢", "１２", "😀", "😁", "\uffee", "z", "B", "[a]"),
    *("a*c", "a?c", "%s", ":a", "$1", "{0}", "a\x0bc", "a\u2028c", "\x01", "ab-12", "x@y.org", "aaa", "9"),
    *("éa", "a\x85", "яя", "\u3000\u1680", "я\u2003"),
]
_INTEGERS = [7, -7, 2, 50, None, 3, 0, 1, -1, 25, 2**31 - 1, -(2**31), 2**53 + 1, 2**63 - 1, -(2**63), 10**9]
_SMALL = [3, -2, 1, 30, 12, None, 0, 7, -7, 365, 32767, -32768]
_DECIMALS = ["1.25", "-2.50", "7.00", "0.10", None, "2.50", "0.00", "0.05", "-0.05", "9999999.99", "0.30", "1.15"]
_WIDE = ["1.5", "0.1", None, "-7", "2.5", "3", "0", "0.000001", "99999999999999999999.999999", "9007199254740993"]
_FLOATS = [2.5, -1.5, 0.1, 7.0, 0.5, None, 0.0, -0.0, 0.49999999999999994, 1.005, 0.30000000000000004, 2.0**53, 1e22]
_FLOATS += [1e300, -1e300, 1e-300, 1.25, 3.5, -2.5, -29.985, 0.125, -0.375, 11.004999999999999, 2.345]
NOT_FINITE = [float("inf"), float("-inf"), float("nan")]
_DATES = ["2024-01-31", "2024-02-29", "2023-12-31", None, "2024-03-31", "1969-12-31", "1970-01-01", "2021-01-03"]
_DATES += ["0001-01-01", "9999-12-31", "1582-10-10", "1900-02-28", "2024-10-27"]
_MOMENTS = ["2024-01-31 00:00", "2024-01-31 23:30:00.5", "2024-03-31 02:30", "2024-10-27 00:59:59.999999", None]
_MOMENTS += ["2023-12-31 23:59:59", "1970-01-01 00:00:01", "2024-02-29 12:00:00.000001", "1984-10-22 20:31:19.00424"]
_MOMENTS += ["2037-12-31 22:00"]
_FAR_MOMENTS = ["1969-12-31 23:59:59.5", "0001-01-01 00:00", "9999-12-31 23:59:59.999999", "1582-10-10 10:10:10.1"]


def _each(convert, texts):
    return [text and convert(text) for text in texts]


VALUES = {
    "s": _TEXTS,
    "t": ["abc", "abc", "c", None, "a", "b", *_TEXTS[6:40]],
    "c": ["abc", "ab", None, "AB", "a b", "b", "", " a", "é"],
    "u": ["abc", "ABC", "b", "Z", None, "a"],
    "y": [b"a", b"A", b"a ", b"", None],
    "i": _INTEGERS,
    "n": _SMALL,
    "m": _each(Decimal, _DECIMALS),
    "w": _each(Decimal, _WIDE),
    "f": _FLOATS,
    "g": [*_FLOATS[1:5], None, 2.5, *_FLOATS[6:16]],
    "r": [0.1, 2.5, None, -7.25, 100.0, 1e-5, 16777216.0, 0.33333334, 0.0, -36988770.0, 5773.78125, 1e-45],
    "b": [True, False, None, True, False],
    "d": _each(datetime.date.fromisoformat, _DATES),
    "x": _each(datetime.datetime.fromisoformat, _MOMENTS + _FAR_MOMENTS),
    "z": _each(datetime.datetime.fromisoformat, [*_MOMENTS[1:], _MOMENTS[0]]),
}
"""`c` is padded, `u` has a type or a collation that ignores case or order, `r` has 32 bits, and `z` has a zone."""


def awkward_rows(values, count, seed=1):
    """Every value occurs in the first rows, and the others are random mixtures."""
    chance, longest = random.Random(seed), max(map(len, values.values()))
    return [
        {name: own[row % len(own)] if row < longest else chance.choice(own) for name, own in values.items()}
        for row in range(count)
    ]


def _cases(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(" ; ")]


EVERYWHERE = {"postgres", "mariadb", "sqlite", "duckdb", "trino", "firebird"}
TESTED = EVERYWHERE - {"firebird"}
SERVERS = TESTED - {"sqlite"}
ROW_CASES = [
    (
        EVERYWHERE,
        r"""
i ; f ; i = 7 ; i <> n ; i < n ; 2 >= i ; i > -7 AND n <= 3 ; i > 2 OR NOT n > 1 ; i = '7' ; i = 9007199254740993
i IS NULL ; s IS NOT NULL ; (i > n) IS NULL ; i IN (7, 2, NULL) ; i NOT IN (7, n) ; i BETWEEN n AND 7 ; i = NULL
n NOT BETWEEN 1 AND 7 ; i IS DISTINCT FROM n ; i IS NOT DISTINCT FROM NULL ; (i > 2) IS NOT TRUE ; (i > 2) = (n > 2)
CASE WHEN i > 2 THEN n WHEN i < 0 THEN 0 END ; CASE n WHEN 3 THEN i > 2 ELSE false END ; coalesce(i, n, 0)
coalesce(i > 2, false) OR false ; nullif(i, 7) ; if(i > 2, 1, n) ; ifnull(n, 0) ; true AND i > 0 ; NULL OR i > 0
f > 0.1 ; f = 0.1 ; f < g ; f = 0 ; f IN (2.5, 7) ; f >= 3e-1 ; isfinite(f) ; isnan(f) ; isinf(f) ; isfinite(i)
n > 2.5 ; n = 3.0 ; n IN (1.5, 3) ; n <= -1.5 ; sign(i) ; sign(f) ; (i > 2)::INTEGER ; f > 1 / 3
s ; u ; c ; trim(s, '') ; replace(s, '', 'x') ; i::INTEGER ; trunc(i) ; round(i) ; f > 1e300 ; f = 1e-300
""",
    ),
    (
        SERVERS | {"firebird"},
        "m >= '1.25'\n"
        "m ; m > 0.1 ; m = n ; m BETWEEN -2.5 AND 1.249 ; m IN (0.1, 7) ; coalesce(m, n) ; d ; x ; d IS NULL ; x = x",
    ),
    (
        TESTED,
        r"""
s = 'abc' ; s <> t ; s < 'a' ; s >= t ; s > '12' ; s > '😀' ; s = 'é' ; s = '' ; s IN ('abc', 'a''c', 'a\c', 'ß')
s IN ('%s', ':a', '$1', '{0}', 'a"c', 'a?c') ; s BETWEEN 'B' AND 'b' ; s IS DISTINCT FROM t ; nullif(s, t)
u = 'abc' ; u < 'a' ; u = s ; u LIKE 'a%' ; c = 'ab' ; length(c) ; c || '|' ; coalesce(s, u, 'none')
length(s) ; len(s) + char_length(t) - character_length(u) ; strpos(s, t) ; instr(s, 'c') ; position('é' IN s)
s LIKE 'a_c' ; s LIKE 'a\c' ; s LIKE '_' ; s NOT LIKE '%c' ; s LIKE 'a!c' ; s LIKE 'a#%c' ESCAPE '#' ; s LIKE '[a]'
s LIKE 'a*c' ; s LIKE 'a?c' ; s ILIKE 'AB%' ; s NOT ILIKE '_' ; if(i > 2, 'x', 'X') LIKE 'x'
s = 'a' || chr(10) || 'c'
starts_with(s, 'a_') ; prefix(s, t) ; s ^@ 'A' ; ends_with(s, ' ') ; suffix(s, '%c') ; contains(s, 'B')
upper(s) ; lower(s) = t ; ucase(u) || lcase(u) ; trim(s) ; ltrim(s) ; rtrim(s, 'c ') ; trim(s, 'a]^\é')
substring(s, 2) ; substr(s, 2, 1) ; left(s, 2) ; right(s, 2) ; right(s, 0) ; replace(s, 'a', '\1')
contains(s, '') ; s || t ; concat(s, '-', n) ; i::VARCHAR ; (i > 2)::TEXT ; length(n::VARCHAR)
i + n ; i - 1 ; -i ; n * n * 3 ; i * n ; abs(i) ; abs(n) ; abs(f) ; i / 2 ; i / n ; i // 2 ; i // n ; i % 2 ; mod(i, n)
n = 0 OR i / n > 1 ; CASE WHEN n <> 0 THEN i % n END ; i / nullif(n, 0) ; f + g ; f - 0.1 ; f * g ; f / g ; -f ; f * i
f > i ; i::DOUBLE ; floor(f) ; ceil(f) ; ceiling(n) ; trunc(f) ; f <> trunc(f) ; round(f)
floor(f) / ceil(g) ; round(f) / nullif(round(g), 0) ; CASE WHEN f = 0 THEN 1 / round(f) END
round(f, 2) ; round(f / g, 1) ; greatest(i, n) ; least(f, g, 1) ; coalesce(f, i)
""",
    ),
    (
        SERVERS,
        r"""
date_trunc('week', d) ; date_trunc('quarter', z)
w ; w > m ; w = i ; m + w ; m - 0.005 ; m * m ; m * n ; w * w ; i * 0.1 ; m / 3 ; m / n ; m % 0.05 = 0
m % 0.3 ; w % m ; -m ; abs(m)
m = f ; w < f ; m::DOUBLE ; m * f ; floor(m) ; ceil(w) ; trunc(m) ; m <> trunc(m) ; round(m) ; round(m, 1) ; round(w, 5)
m::INTEGER ; w::BIGINT ; i::DECIMAL(38, 2) ; m::DECIMAL(5, 1) ; least(m, n + i)
 i < 99999999999999999999 ; r ; r = 0.1
d > DATE '2024-01-31' ; d = '2024-02-29' ; d < x ; d <= '2024-01-31 10:00' ; x >= '2024-01-31T23:30:00.5' ; z ; x < z
z > '2024-03-31 04:00+02' ; z::DATE ; x::DATE = d ; x <> x::DATE ; d::TIMESTAMP ; z::TIMESTAMP ; x::TIMESTAMPTZ = z
d IN ('2024-01-31', '1582-10-10') ; x BETWEEN DATE '2024-01-01' AND z ; coalesce(d, x) ; least(d, x) ; d::VARCHAR
d + 1 ; 30 + d ; d - n::INTEGER ; d - DATE '2024-01-01' ; d + INTERVAL 1 MONTH ; x - INTERVAL '1 year 2 days 3 hours'
z + INTERVAL 1 DAY ; z - x > INTERVAL 1 HOUR ; x - d <= INTERVAL '1 month' ; epoch(x - z) ; year(d + 1) ; (d + 1)::TEXT
year(d) ; quarter(x) ; month(z) ; day(z) ; hour(z) ; minute(x) ; second(x) ; hour(d) ; isodow(d) ; dayofweek(z)
weekday(x) ; dayofmonth(d) ; extract(year FROM x) ; datepart('dow', d) ; extract(epoch FROM z) ; epoch(d) ; epoch(x)
epoch_us(x) ; date_trunc('year', d) ; date_trunc('month', z) ; datetrunc('day', x) ; date_trunc('hour', x)
date_trunc('minute', z) ; date_trunc('second', x) ; date_diff('day', d, x) ; datediff('month', d, z)
date_diff('year', x, d) ; date_diff('hour', x, d) ; date_diff('minute', z, x) ; date_diff('second', d, x)
z < now() ; d >= current_date - 30 ; x > current_timestamp - INTERVAL 1 DAY ; epoch(now()) - epoch(z) ; today() - d
s ~ 'a.c' ; s SIMILAR TO 'a.c' ; regexp_full_match(s, '\d+') ; regexp_full_match(s, '\w+') ; regexp_matches(s, '\s')
regexp_matches(s, '^abc$') ; regexp_matches(s, '\bc') ; regexp_matches(s, 'a\b') ; regexp_matches(s, '\W\D?\S')
regexp_full_match(s, '[a-z]{2}-[0-9]{1,3}|[^a-z]') ; regexp_full_match(s, '(?i)[a-k]|s|abc') ; regexp_matches(s, '')
regexp_matches(s, 'B', 'i') ; regexp_full_match(s, '[^@\s]+@[\w.-]+\.(com|org)') ; regexp_full_match(s, '.')
regexp_matches(s, '[]\\%]|\x{1F600}|\.|\n') ; regexp_full_match(s, '[[:alpha:]é]+?') ; regexp_matches(s, '^(?:a|){2}c')
regexp_matches(s, '\{0}|\$1| ') ; regexp_full_match(s, '[à-ÿ].*')
""",
    ),
    (SERVERS - {"mariadb"}, "b ; NOT b ; b = (i > 2) ; b = 'true'"),
    ({"postgres", "duckdb"}, r"i / 0 ; regexp_full_match(s, '([a-z]+\.?)+')"),
    ({"duckdb"}, r"regexp_matches(s, '\p{L}') ; regexp_matches(s, '(?s)a.c') ; regexp_matches(s, '\B')"),
    (
        set(),
        """
epoch(if(i > 2, INTERVAL 1 YEAR, x - z)) ; m > '1.255' ; w * w * w * w * w * w
md5(s) ; s::INTEGER ; try_cast(s AS DATE) ; f::INTEGER ; f::VARCHAR ; f % 2 ; i % 0 ; s LIKE t ; s = 'a' || chr(0)
substring(s, -1) ; sum(i) OVER () ; i > random() ; s COLLATE nocase = 'a' ; i IN (SELECT 1) ; round(i, -1) ; s[1]
""",
    ),
]
AGGREGATE_CASES = [
    (
        EVERYWHERE,
        """
count(*) ; count(s) ; count(DISTINCT i) ; count(*) FILTER (WHERE i > 2) ; min(i) ; max(n) FILTER (WHERE i < 0) > 3
bool_and(i > 2) ; bool_or(i > 2) ; bool_or(i > 2) FILTER (WHERE false) ; max(n > 1) ; count(DISTINCT n > 1) ; count(1)
count(DISTINCT f) ; max(f)
""",
    ),
    (
        TESTED,
        """
count(DISTINCT s) ; count(DISTINCT u) FILTER (WHERE n > 0) ; min(s) ; max(s) ; max(u) = 'b' ; sum(n) ; avg(n) ; mean(n)
sum(i)
count_if(n > 1) FILTER (WHERE false) ; count_if(n > 1) FILTER (WHERE n IS NULL)
count_if(n > 1) ; count(s) / count(*) ; sum(n) FILTER (WHERE false) ; avg(n) FILTER (WHERE false)
sum(f) FILTER (WHERE f IN (2.5, -1.5)) ; avg(f) FILTER (WHERE f IN (2.5, 7)) ; max(length(s)) - min(n)
""",
    ),
    (
        SERVERS,
        """
sum(m) ; coalesce(sum(m), 0.125) ; avg(m) ; sum(w) ; sum(m * n) > 0 ; max(z) ; count(DISTINCT z::DATE) ; min(w)
max(epoch(z)) FILTER (WHERE epoch(z) <= epoch(now()) + 86400) ; round(avg(m), 2) ; max(d) - min(d)
""",
    ),
    (SERVERS | {"firebird"}, "min(d) ; max(x)"),
    (set(), "median(i) ; sum(DISTINCT i) ; stddev(f) ; min(i, 2) ; string_agg(s, ',' ORDER BY i)"),
]
ROW_CASES, AGGREGATE_CASES = (
    {case: databases for databases, text in groups for case in _cases(text)} for groups in (ROW_CASES, AGGREGATE_CASES)
)

# In a form, a capital stands for any expression of that kind.
_LEAVES = {
    "I": "i ; n ; n ; 2 ; -3 ; 0 ; 10",
    "M": "m ; m ; w ; 0.1 ; 2.50",
    "F": "f ; g ; r ; 1e-1",
    "S": "s ; s ; t ; c ; u ; 'abc' ; 'a' ; ' ' ; 'é'",
    "D": "d ; d ; DATE '2024-02-29'",
    "T": "x ; z ; TIMESTAMP '2024-01-31 23:30:00'",
    "B": "i > 2 ; s IS NULL ; n < 3",
}
_FORMS = {
    "I": """I + I ; I - I ; I * I ; I // I ; I % I ; abs(I) ; - I ; length(S) ; strpos(S, S) ; year(D) ; D - D ; hour(T)
        isodow(T) ; sign(N) ; date_diff('day', T, D) ; date_diff('hour', T, T) ; least(I, I) ; M::bigint""",
    "M": "M + I ; M - M ; M * M ; I * M ; round(M, 1) ; floor(M) ; ceil(M) ; trunc(M) ; abs(M) ; M % M ; least(M, I)",
    "F": "F + N ; N - F ; F * N ; N / N ; round(F) ; round(F, 2) ; floor(F) ; ceil(F) ; abs(F) ; epoch(T) ; N::double",
    "S": """S || S ; trim(S) ; rtrim(S, 'c') ; upper(S) ; lower(S) ; left(S, 2) ; right(S, 1) ; substr(S, 2, 2)
        replace(S, 'a', 'B') ; concat(S, I) ; I::text ; D::text""",
    "D": "D + 1 ; D - 365 ; T::date ; greatest(D, D)",
    "T": """T + interval 1 month ; T - interval 90 minute ; D + interval 1 year ; date_trunc('month', T)
        date_trunc('hour', T) ; least(T, D)""",
    "B": """B and B ; B or B ; not B ; N < N ; N = N ; N >= N ; S = S ; S < S ; S <> S ; D <= T ; T > T ; D = D ; B = B
        N between N and N ; S between S and S ; N in (N, N) ; S not in (S, S) ; D in (D, D) ; N is distinct from N
        S is not distinct from S ; N is null ; B is not true ; S like 'a%' ; S like '_b_' ; S ilike '%b%' ; isnan(F)
        contains(S, S) ; starts_with(S, S) ; T - T > interval 1 day ; regexp_matches(S, R) ; regexp_full_match(S, R)""",
}
_CHOICES = "coalesce({0}, {0}) ; nullif({0}, {0}) ; case when B then {0} else {0} end ; case when B then {0} end"
_ATOMS = r"a b c A 1 é k s . . \d \w \s \W \S \. \\ \n [a-c] [^a] [^\w] [\s_-] [[:upper:]] (a|bc) (?:.|) (\w\w) 😀"


def random_pattern(chance):
    repeats = ["", "", "", "*", "+", "?", "{2}", "{1,2}", "{0,}", "*?"]
    parts = [chance.choice(_ATOMS.split()) + chance.choice(repeats) for _ in range(chance.randint(1, 3))]
    parts.insert(chance.randint(0, len(parts)), chance.choice(["", "", "^", "$", r"\b", "|"]))
    return chance.choice(["", "", "", "(?i)"]) + "".join(parts)


def random_sql(chance, kind="B", depth=3):
    if kind == "R":
        return f"'{random_pattern(chance)}'"
    kind = chance.choice("IMF") if kind == "N" else kind
    if not depth or (kind != "B" and chance.random() < 0.3):
        return f"({chance.choice(_cases(_LEAVES[kind]))})"
    form = chance.choice(_cases(_CHOICES.format(kind) if chance.random() < 0.15 else _FORMS[kind]))
    return "(" + re.sub(r"(?<!')\b[A-Z]\b", lambda part: random_sql(chance, part[0], depth - 1), form) + ")"
