"""The words in dates, in English, German, French, Spanish, Italian, Portuguese and Dutch.

Each table maps a word in lower case to the number that it stands for, or to 0 if it only has to be recognised.
"""

_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz maerz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
_WEEKDAY_NAMES = (
    "monday tuesday wednesday thursday thurs friday saturday sunday",
    "montag dienstag mittwoch donnerstag freitag samstag sonntag",
    "lundi mardi mercredi jeudi vendredi samedi dimanche",
    "lunes martes miércoles jueves viernes sábado domingo",
    "lunedì martedì mercoledì giovedì venerdì sabato domenica",
    "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag",
)

MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"  # juin or juillet
}
WEEKDAYS = {name[:length]: 0 for names in _WEEKDAY_NAMES for name in names.split() for length in (2, 3, 4, None)}
FILLERS = dict.fromkeys(["t", "st", "nd", "rd", "th", "er", "º", "of", "de", "at", "um", *"年月日년월일"], 0)
HALF_DAYS = {"am": 0, "pm": 12}
_ZONES_BY_HOUR = {
    0: "z utc gmt wet",
    1: "cet west",
    2: "cest eet",
    3: "eest",
    9: "jst",
    -4: "edt",
    -5: "est cdt",
    -6: "cst mdt",
    -7: "mst pdt",
    -8: "pst",
}
ZONES = {name: 60 * hours for hours, names in _ZONES_BY_HOUR.items() for name in names.split()}
"""Each zone's minutes east of UTC. A name with several meanings, such as CST, has its North American one."""
