import json
import random
import string
from urllib.parse import urlencode

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay.values.credentials import holding_secrets, holds_secret
from assay.values.masking import Mask

RANDOM = random.Random(5)


def made(length, alphabet=string.ascii_letters + string.digits):
    return ["".join(RANDOM.choices(alphabet, k=length)) for _ in range(30)]


WEAK, TOKENS, HASHES = ["letmein", "dragon", "123456", "qwerty"], made(32), made(32, "0123456789abcdef")
DAYS, SMALL = ["2024-01-31", "2024-02-29 10:00"], ["0", "3", "12", "250"]


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        (
            "password|PASSWORD|userpassword|USERPASSWORD|password_plain|Password 2|db_pass|DBPass|pass|passwd|pwd|pw"
            "|user.pw|newPassword|password_confirmation|passphrase|Passwort|Kennwort|mot_de_passe|contraseña|senha"
            "|client_secret|SecretKey|smtp-pass|hashed_password|security_answer|api_key|APIKEY",
            WEAK,
        ),
        (
            "aws_secret_access_key|AWS_SECRET_ACCESS_KEY|aws_access_key_id|refresh_token|token|Token|accessToken|tokens"
            "|github_token|x-api-key|api_key_prod|private_key|Authorization|jwt|cookie|salt|AccountKey|key|otp_secret"
            "|password_for_vpn|password_reset_token|wlan_pass|license_key"
            "|credentials|secrets.stripe|token_github|SECRET_KEY_BASE|api_key_maps|recovery_code",
            TOKENS,
        ),
        ("token|password_hash|api_key|session_token", HASHES),
        ("password", ["ann@mail.example", "bob@post.example", "cy@mail.example"]),
        ("password", DAYS),
        ("password|db_pass", []),
        ("pin|PIN|pin_code|card_pin|otp|puk", ["1234", "0042", "9817", "77"]),
        ("pin|atm_pin", made(6, string.digits)),
        ("cvv|CVV2|card_cvc|security_code", ["123", "7", "998"]),
    ],
)
def test_columns_of_secrets(headers, cells):
    cells = pa.array(cells, pa.string())
    assert [header for header in headers.split("|") if not Mask.of_cells(header, cells).is_secret] == []


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("pass|Pass|test_pass|pass_fail", ["pass", "fail", "PASSED", "failed", "n/a"]),
        ("pass|has_password|password_set|secret|PWD|cvc|two_factor_auth", ["yes", "no"]),
        ("pass|token_count|tokens|total_tokens|num_passwords|password_length|pin|pin_count|salt|key|max_tokens", SMALL),
        ("Provider Credential Text|credentials", ["MD", "PhD", "M.D.", "RN"]),
        ("key_pass|otp", ["3", "95", "100"]),
        ("security_code", ["500325", "532540"]),
        ("token_address|secret_name|secretary_login|tokenizer|password_reset_url", HASHES),
        ("tokens|input_tokens|paid_tokens|api_tokens|token_count", ["120450", "9311", "1200345"]),
        ("pass|pass_rate|first_pass|salt", ["0.93", "0.875", "1.0"]),
        ("pass|mountain_pass", ["Brenner", "Gotthard", "St Bernard"]),
        ("pass|bus_pass", ["monthly", "day", "annual"]),
        ("sort_key|customer_key|account_key|key|primary_key|token_id|commit|session_id|public_key", HASHES),
        ("sort_key|partition_key|foreign_key|api_key_id|passenger|passport_office|compass_id|keyword", TOKENS),
        ("passenger|secretary|author|bypass|compass|monkey|token|key|password_policy", ["strict", "Ann Lee", "north"]),
        ("token", ["ETH", "USDC", "BTC"]),
        ("pin|PIN|pincode|Pin Code", ["110001", "560034", "700091", "400 050"]),
        ("pin", ["14-21-103-034-0000", "17-10-400-035-1111"]),
        ("password_changed_at|password_expiry|token_expires|pass", DAYS),
        ("password_attempts|failed_password|wrong_passwords", SMALL),
    ],
)
def test_columns_that_only_sound_like_secrets(headers, cells):
    assert [header for header in headers.split("|") if Mask.of_cells(header, pa.array(cells)).is_secret] == []


# Each is written with « and » around its secrets. Tokens are put together here, so that no scanner takes them for real.
TOKEN = TOKENS[0]
HOLDING = [
    "postgresql://app:«hunter2»@db/x",
    "mysql+pymysql://me@corp:«p@ss/w:rd#1»@db:3306/x?ssl=1",
    "see redis://:«1234»@cache:6379 and amqp://u:«v»@mq",
    '{"url":"https://u:«pw»@h/x","mail":"a@b.example"}',
    r'{"url":"ftp:\/\/u:«pw»@h"}',
    f"https://«{TOKEN}»@git.example/r.git",
    "https://api.example/v1?user=ann&access_token=«abc»&page=2",
    f"https://maps.example/?key=«{HASHES[0]}»",
    f"https://s3.example/o?X-Amz-Expires=60&X-Amz-Signature=«{HASHES[0]}»",
    f"https://app.example/reset#token=«{TOKEN}»",
    "jdbc:sqlserver://db;user=sa;password=«two words»;encrypt=true",
    "Server=db; Password=«two words»; Uid=sa",
    '{"tokens":«["a1b2c3d4e5","f6"]»,"auth":{"user":"ann1","pwd":"«x»"}}',
    "Server=db;Uid=sa;Pwd=«{a;b}»;",
    "Password=«a;b&c»;User Id=sa",
    "host=db password='«it\\'s»' dbname=x",
    "jdbc:oracle:thin:scott/«tiger»@db:1521:x",
    "root:«p@ss»@tcp(db:3306)/x",
    '{"keys":[{"password":"«a \\"b\\" c»","user":"ann"}]}',
    '{"pin": «1234», "cvv":"«007»", "n": 1}',
    '{"API Key": "«k»", "secrets": «["a]", {"b": 1}]», "n": 1}',
    r'{"body":"{\"client_secret\":\"«s3»\",\"n\":1}"}',
    "{'db_pass': '«x y»', 'n': 1}",
    '[{"name": "DB_PASSWORD", "value": "«x»"}]',
    "<user>ann</user><password>«a b»</password>",
    '<login user="ann" password="«a b»"/>',
    "export AWS_SECRET_ACCESS_KEY=«a/b+c» && run",
    "mysql --user ann --password «letmein» db",
    "Password: «letmein» please change it",
    "my password is «hunter2» now",
    f"Authorization: Bearer «{TOKEN}»",
    "Authorization: Basic «YW5uOmxldG1laW4=»",
    "-----BEGIN RSA " + "PRIVATE KEY-----«\nMIIEow\nIBAAKC\n»-----END RSA PRIVATE KEY-----",
    "-----BEGIN " + "PRIVATE KEY-----«\nMIIEow cut off»",
    "got «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-_x» back",
    f"https://hooks.slack.com/services/«T01/B02/{TOKEN}»",
    f"«AKIA{TOKEN[:16].upper()}», «$2b$12${TOKEN}»",
    *(f"use «{prefix}{TOKEN}» here" for prefix in ("ghp_", "glpat-", "xoxb-", "sk_live_", "sk-", "AIza", "hf_")),
]
HARMLESS = [
    "https://example.org:8080/@ann?mail=a@b.example",
    "postgresql://app@db:5432/x?user=me@corp",
    "http://[::1]:80/@x",
    "https://shop.example/?sort_key=price&key=7&page_token=2&pass=1",
    '{"pass": true, "token": "the", "token_count": 1200, "password": null, "key": "colour", "pin": "560034"}',
    '{"tokens":["the","cat","sat","on","the","mat"],"token":{"id":12345,"kind":"word"}}',
    "Forgot my password again, the password is expired",
    "The Secret: Dare to Dream",
    "Test pass: yes; passenger: Ann",
    "Basic Information about the bearer of this letter",
    "-----BEGIN PUBLIC KEY-----\nMIIB\n-----END PUBLIC KEY-----",
    "task-0123456789012345678901234 ASIA Pacific",
    "ann@mail.example at 12:30",
]


@pytest.mark.parametrize("marked", HOLDING)
def test_secrets_inside_a_cell(marked):
    around = marked.replace("»", "«").split("«")[::2]
    assert Mask.FOUND(marked.replace("«", "").replace("»", "")) == "********".join(around)


@pytest.mark.parametrize("text", HARMLESS)
def test_cells_that_hold_none(text):
    assert Mask.FOUND(text) == text


@given(st.text(min_size=1).map("Zq9{}Zq9".format), st.dictionaries(st.text(), st.text(), max_size=3))
def test_no_password_survives_in_json_or_a_query(password, others):
    given = {**others, "password": password}
    for text in (json.dumps([given]), json.dumps({"body": json.dumps(given)}), f"https://h/?{urlencode(given)}"):
        assert "Zq9" not in Mask.FOUND(text)


NUMBERS = ["4111 1111 1111 1111", "3782\xa0822463\xa010005", "4.111111111111111E+15", "536-90-4399", "BE68539007547034"]
PIECES = [each.replace("«", "").replace("»", "") for each in HOLDING] + HARMLESS + NUMBERS


@given(
    mask=st.sampled_from(Mask),
    cells=st.lists(st.none() | st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=2).map("".join)),
)
def test_many_cells_are_masked_as_each_is(mask, cells):
    cells = [*cells, ""]
    assert mask.cells(pa.array(cells)).to_pylist() == [cell and mask(cell) for cell in cells]
    assert holding_secrets(pa.array(cells)).tolist() == [holds_secret(cell or "") for cell in cells]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("curl -s -u bob:Hunter11bb db", "curl -s -u bob:******** db"),
        ("curl --user 'bob:Hunter11bb' db", "curl --user 'bob:********' db"),
        ("mysqldump -u bob -pHunter11bb shop", "mysqldump -u bob -p******** shop"),
        ('<add key="Password" value="Hunter11bb"/>', '<add key="Password" value="********"/>'),
        ('<add key="Timeout" value="30"/>', '<add key="Timeout" value="30"/>'),
        ('{"Cookie": "a=1; sid=Hunter11bb", "n": 1}', '{"Cookie": "********", "n": 1}'),
        ("Set-Cookie: a=1; sid=Hunter11bb", "Set-Cookie: ********"),
        ("/in?next=%2F%3Faccess_token%3DHunter11bb&a=1", "/in?next=%2F%3Faccess_token%3D********&a=1"),
        ("mysql -u bob -p shop", "mysql -u bob -p shop"),
        ("docker run -u 1000:1000 -p80:80 app", "docker run -u 1000:1000 -p80:80 app"),
    ],
)
def test_secrets_in_commands_settings_cookies_and_nested_urls(text, shown):
    assert Mask.FOUND.cells(pa.array([text])).to_pylist() == [shown]
