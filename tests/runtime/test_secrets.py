"""What counts as a secret."""

import hashlib
import json
import uuid

import pytest

from planroute.runtime.secrets import MASK, masked, redacted
from planroute.state.values import excerpt

VALUE = "q7Hd02LmXv9RtB4n"


@pytest.mark.parametrize(
    "text",
    [
        f"password='{VALUE}'",
        f"DB_PASSWORD={VALUE} HOST=db",
        f"apiKey: {VALUE}",
        f"Authorization: Bearer {VALUE}",
        f"Cookie: session={VALUE}; theme=dark",
        f"redis://me:{VALUE}@cache/0",
        f"ghp_{VALUE}{VALUE}abcd",
        f"sk_live_{VALUE}{VALUE}",
        json.dumps({"aws_secret_access_key": VALUE}),
        json.dumps({"x-api-key": VALUE}),
        json.dumps({"body": json.dumps({"client_secret": VALUE})}),
        json.dumps(f"-----BEGIN RSA PRIVATE KEY-----\n{VALUE * 4}\n-----END RSA PRIVATE KEY-----"),
    ],
)
def test_common_forms_are_masked(text):
    assert VALUE not in masked(text) and MASK in masked(text)


@pytest.mark.parametrize("text", [f"GET /file?sig={VALUE}", f"token={VALUE}", f"bad key sk-{VALUE}", f"Bearer {VALUE}"])
def test_an_error_loses_more(text):
    assert VALUE not in redacted(text)


def test_ids_hashes_and_words_are_left_alone():
    record = {
        "id": str(uuid.UUID(int=12345)),
        "commit": hashlib.sha1(b"").hexdigest(),
        "etag": hashlib.sha256(b"").hexdigest(),
        "account": "AC" + hashlib.md5(b"").hexdigest(),
        "flat": "APARTMENT1200",
        "key": "PROJ-12345",
        "next_page_token": VALUE,
        "secretary": "Ann2 Smith",
        "secret_id": "s-1234567",
        "password_changed_at": "2026-01-02T03:04:05Z",
        "password": "This field is required.",
        "pwd": "/home/ann2/work",
        "url": "https://example.com:8080/a@b",
        "note": "Reset your password: open Settings",
    }
    assert masked(text := json.dumps(record)) == text


def test_the_environment_tells_secrets_by_their_names(monkeypatch):
    plain = {"MONKEY": "capuchin-1", "TOKEN_URL": "https://example.com", "SSH_KEY_PATH": "/home/ann/key"}
    for name, value in {**plain, "PGPASSWORD": 'a"b/c d12345'}.items():
        monkeypatch.setenv(name, value)
    assert masked(text := " ".join(plain.values())) == text
    assert masked(json.dumps(['a"b/c d12345', "a%22b%2Fc%20d12345"])) == json.dumps([MASK, MASK])


def test_a_secret_that_is_cut_off_is_masked_as_far_as_it_goes():
    assert masked(excerpt(f"it is {VALUE}", 16), [VALUE]).startswith(f"it is {MASK}… [cut")


@pytest.mark.parametrize("login", ["admin:admin", "postgres:postgres"])
def test_a_common_word_as_a_password_is_masked_only_in_its_url(login):
    assert masked(f"the admin opens postgres://{login}@db/x") == f"the admin opens postgres://{MASK}@db/x"


def test_a_short_secret_is_masked_only_as_a_word():
    assert masked("123456, order 91234567", ["123456"]) == f"{MASK}, order 91234567"
