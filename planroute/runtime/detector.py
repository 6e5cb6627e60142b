"""Finding secrets in text, with the rules of detect-secrets. It is imported on first use."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

# Its other plugins match ordinary ids and hashes (entropy, Twilio, Artifactory), addresses, or only a key's header.
_PLUGINS = (
    "aws.AWSKeyDetector",
    "azure_storage_key.AzureStorageKeyDetector",
    "basic_auth.BasicAuthDetector",
    "discord.DiscordBotTokenDetector",
    "github_token.GitHubTokenDetector",
    "gitlab_token.GitLabTokenDetector",
    "jwt.JwtTokenDetector",
    "mailchimp.MailchimpDetector",
    "openai.OpenAIDetector",
    "pypi_token.PypiTokenDetector",
    "sendgrid.SendGridDetector",
    "slack.SlackDetector",
    "square_oauth.SquareOAuthDetector",
    "stripe.StripeDetector",
    "telegram_token.TelegramBotTokenDetector",
)
# The library reads source code, and has no rule for what an HTTP request carries.
_HTTP_NAMES = ("authorization", "api-key", "cookie", "access_token", "refresh_token", "auth_token", "api_token")
_SCHEME = re.compile(r"\A(?:bearer|basic|token) +", re.IGNORECASE)
# In a result these would hit page tokens, ticket keys and signed links. An error can do without them.
_IN_ERRORS = re.compile(
    r"(?:\b(?:Bearer|Basic) |(?:key|token|sig|signature)(?: ?= ?|['\"]?: )b?['\"]?|\b(?=sk-|gh[pousr]_))"
    r"([\w.~+/%=*-]{8,})",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(
    r"(?:(?:^|_|API)KEY|TOKEN|SECRET|PASSWORD|PASSWD|(?:^|_)PASS|_PWD|CREDENTIALS?)(?:_|$)", re.IGNORECASE
)
_NOT_ITSELF = re.compile(
    r"PUBLIC|_(?:ID|NAME|PATH|FILE|DIR|URL|URI|ENDPOINT|ARN|TYPE|AT|DATE|EXPIRY|PREFIX|HEADER)$", re.IGNORECASE
)
_LONG_WORD = re.compile(r"""[^\s"'<>\\]{12,}""")
_PLAIN = re.compile(r"[A-Za-z]?[a-z]*(?:[ ,.'_-]+[A-Za-z]?[a-z]*)*|[A-Z_]+|[\d:TZ+.-]*-[\d:TZ+.-]*|\W+")
_LONGEST = 4000
SHORTEST = 6


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NOT_ITSELF.search(name)


def detected(text: str, *, is_error: bool = False) -> set[str]:
    # JSON inside JSON has its quotes escaped.
    text = re.sub(r'\\+"', '"', text).replace("\\n", "\n") if "\\" in text else text
    found = {*_by_name(text), *_private_keys(text)}
    if is_error:
        found.update(value for value in _IN_ERRORS.findall(text) if not (value.isalpha() and value.islower()))
    return {*_by_format(text), *(value for value in found if len(value) >= SHORTEST)}


def _by_format(text: str) -> Iterator[str]:
    # Each rule reads all that it is given, and most of a result is short words that repeat.
    words = "\n".join(word for word in {*_LONG_WORD.findall(text)} if len(word) <= _LONGEST)
    for rule in _format_rules() if words else ():
        for match in rule.finditer(words):
            if rule.pattern.startswith("://"):
                # A password such as "postgres" is masked with its user's name, and not wherever the word stands.
                yield match[0][3:-1] if len(match[1]) < SHORTEST or _is_plain(match[1]) else match[1]
            elif not words[match.start() - 1 : match.start()].isalnum():
                # Some rules stop before the token does.
                yield match[0] + re.split(r"[^\w-]", words[match.end() : match.end() + _LONGEST], maxsplit=1)[0]


def _by_name(text: str) -> Iterator[str]:
    names, rules = _name_rules()
    lowered = text.encode("ascii", "replace").lower().decode()
    for name in names:
        start = -1
        while (start := lowered.find(name, start + 1)) >= 0:
            for rule, group in rules:
                if match := rule.match(text, start, start + _LONGEST):
                    yield from _value_of(match, group)


def _value_of(match: re.Match[str], group: int) -> Iterator[str]:
    """The rules take any name that starts with a keyword, such as "secretary", and read on to the end of the line."""
    keyword, value = match[1], _SCHEME.sub("", match[group])
    name = re.split(r"[^\w-]", match[0], maxsplit=1)[0]
    if not match[group - 1]:
        value = re.split(r"[\s,;&)}\]]", value, maxsplit=1)[0]
    is_named = name == keyword or (name[len(keyword) :].lower().endswith("key") and is_secret_name(name + "_"))
    if is_named and not _is_plain(value) and not value.startswith(("/", "$", "{", "<", "[")):
        yield value.partition("=")[2] or value if keyword.lower() == "cookie" else value


def _is_plain(value: str) -> bool:
    """Words, a date or stars: what a field named "password" holds in a form's errors or in a schema."""
    return bool(_PLAIN.fullmatch(value))


def _private_keys(text: str) -> Iterator[str]:
    """The library finds a key's header. The secret is the lines after it."""
    if "PRIVATE KEY" in text:
        for rule in import_module("detect_secrets.plugins.private_key").PrivateKeyDetector.denylist:
            for match in rule.finditer(text):
                body = re.split('-----END|"', text[match.end() : match.end() + 2 * _LONGEST], maxsplit=1)[0]
                yield from (line for line in body.split() if len(line) >= 16)


@cache
def _format_rules() -> list[re.Pattern[str]]:
    places = (name.split(".") for name in _PLUGINS)
    plugins = (getattr(import_module(f"detect_secrets.plugins.{module}"), name) for module, name in places)
    return [rule for plugin in plugins for rule in plugin.denylist]


@cache
def _name_rules() -> tuple[set[str], list[tuple[re.Pattern[str], int]]]:
    """The keywords as plain text, which is far quicker to search for, and the rules with their value's group."""
    from detect_secrets.plugins import keyword

    names = {name.replace("_?", joint) for name in keyword.DENYLIST for joint in ("", "_") if name.isascii()}
    wider = keyword.DENYLIST_REGEX.replace("(", f"({'|'.join(_HTTP_NAMES)}|", 1)
    rules = [
        (
            re.compile(rule.pattern.replace(keyword.DENYLIST_REGEX, wider), rule.flags),
            keyword.CONFIG_DENYLIST_REGEX_TO_GROUP[rule],
        )
        for rule in (keyword.FOLLOWED_BY_COLON_REGEX, keyword.FOLLOWED_BY_EQUAL_SIGNS_REGEX)
    ]
    return {*names, *_HTTP_NAMES}, rules
