"""Masking. Each secret is built from parts, so that no scanner finds a key in this file."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.text.secrets import provider_keys
from recalld.text.secrets.masking import mask_secrets

HEX = "0123456789abcdef"


def random_text(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


FAKE = "Ab1" * 13


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        *(
            (f"use {start}{FAKE}.", "use [masked].")
            for start in ("sk-ant-", "ghp_", "xoxb-", "AIza", "hf_")
        ),
        ("id AKIA" + "A1" * 8, "id [masked]"),
        (f"eyJ{FAKE}.{FAKE}.{FAKE}", "[masked]"),
        (f"/bot123456789:AA{FAKE}/getMe", "/[masked]/getMe"),
        (f"Authorization: Bearer {FAKE}", "Authorization: Bearer [masked]"),
        (f'DB_PASSWORD="{FAKE}"', 'DB_PASSWORD="[masked]"'),
        *(
            (form.format(value), form.format("[masked]"))
            for value in ("hunter2" + "x", "Summer" + ".Time")
            for form in (
                "password: {}",
                "env:\n  - name: DB_PASSWORD\n    value: {}\n  - name: PORT\n    value: 5432",
                '{{"name": "DB_PASSWORD", "value": "{}"}}',
                "| Host | Password |\n|---|---|\n| nas01 | none |\n| nas02 | `{}` |",
                "docker login -u dana -p {} registry.example",
                "sshpass -p '{}' ssh nas",
                "redis-cli -h cache -a {} ping",
            )
        ),
        ("postgres://app:hun/ter2@db/x", "postgres://app:[masked]@db/x"),
        ("postgres://app:hunter2@db/x", "postgres://app:[masked]@db/x"),
        (
            f"-----BEGIN RSA PRIVATE KEY-----\n{FAKE}\nAb==\n-----END RSA PRIVATE KEY-----",
            "-----BEGIN RSA PRIVATE KEY----- [masked]\n-----END RSA PRIVATE KEY-----",
        ),
    ],
)
def test_secrets_are_masked(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "the task-runner-for-the-nightly-build-2 and sk-learn-is-a-library-of-sorts",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "token = read_token_v2(path), password: unchanged, max_token: 12000000",
        "git config user.signingkey 3AA5C34371567BD2, or user.signingKey = 3AA5C34371567BD2",
        "https://example.com:8080/a@b",
        "http://localhost:PORT/users/a@b",
        "password = Config.Password",
        "| Test | Pass |\n|---|---|\n| login | passed |",
        "| Secret | Purpose |\n|---|---|\n| `S3_BUCKET` | Uploads |\n| DEPLOY_KEY_V2 | Releases |",
    ],
)
def test_ordinary_text_is_not_masked(text):
    assert mask_secrets(text) == text


KEYS = [
    "sbp" + "_" + random_text(40, HEX),
    "newco" + "_live_" + random_text(36),
    "newco" + "-" + random_text(12) + "_" + random_text(20) + "-" + random_text(9),
    "xoxb" + "-123456789012-" + "abcdefABCDEF",
    "gsk" + "_" + random_text(52),
    "xai" + "-" + random_text(80),
    "hf" + "_" + random_text(34, string.ascii_letters),
    "dapi" + random_text(32, HEX),
    "dp." + "pt." + random_text(43),
    "PMAK" + "-" + random_text(24, HEX) + "-" + random_text(34, HEX),
    "SG" + "." + random_text(22) + "." + random_text(43),
    "sk" + "_live_" + random_text(24),
    "glpat" + "-" + random_text(20),
    "AGE-SECRET" + "-KEY-1" + random_text(58, "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L"),
    "hvs" + "." + random_text(95),
    "ops" + "_eyJ" + random_text(3000),
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:4])
def test_a_key_is_masked_wherever_it_stands(key):
    for text in (
        "{}",
        "Use {}.",
        "({}), then",
        "`{}`",
        "**{}**",
        "用{}吧",
        r'"one\n{}\n"',
        "x={}&y",
    ):
        assert mask_secrets(text.format(key)) == text.format("[masked]")


def test_every_rule_of_the_set_can_be_run():
    rules = list(provider_keys.read_rules())
    assert len(rules) > 150
    # A rule is compiled when one of its keywords is seen.
    keywords = "\n".join(word for _, words, _ in rules for word in words)
    assert mask_secrets(keywords) == keywords


PASSWORDS = ["Tr0ub" + "$dor&3xyzq", "hunter2" + "hunter9", "n0tS0" + "secret", "p@ss" + "(w0rd)!"]
TOKENS = [random_text(14, HEX), random_text(16, HEX), random_text(41) + "+/=="]
FORMS = [
    "LABEL: {}",
    "LABEL={} ./run",
    "LABEL  = {}",
    "LABEL\t:=\t'{}'",
    "**LABEL:** {}",
    "**LABEL**: `{}`",
    "- `LABEL`: **{}**",
    "| LABEL | {} |",
    '{{"LABEL": "{}", "user": "dana"}}',
    r"{{\"LABEL\": \"{}\"}}",
    'env["LABEL"] = "{}"',
    "'LABEL' => '{}',",
    "<LABEL>{}</LABEL>",
    "run --LABEL {} --fast",
    "The LABEL is {}. Keep it safe.",
    "My LABEL for the router is “{}”",
    "LABEL (staging): {}",
    "LABEL:\n```\n{}\n```",
    "LABEL：{}。",
    "İstanbul LABEL: {}",
]


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (
            "password Password DB_PASS PGPASSWORD dbPass smtp_pwd passphrase 密码",
            PASSWORDS + TOKENS,
        ),
        ("token api-key apiKey STRIPE_KEY client_secret SECRET_KEY_BASE TOKEN_2 key", TOKENS),
    ],
)
def test_a_labelled_secret_is_masked_in_every_form(labels, values):
    forms = [form.replace("LABEL", label) for form in FORMS for label in labels.split()]
    masked = {form.format(value): form.format("[masked]") for form in forms for value in values}
    assert [mask_secrets(text) for text in masked if mask_secrets(text) != masked[text]] == []


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("api key: `{}`", TOKENS[1]),
        ("password: {}", "sword" + "fish"),
        ('passphrase = "{}"', "correct horse " + "battery staple"),
        ("export DB_PASSWORD={} && run", "sword" + "fish"),
        ("SESSION_SECRET={}", "keyboard" + "-cat"),
        ("user: dana, pass:\xa0{}", "hunter" + "2"),
        ("The password is '{}' for now.", "blue " + "moon"),
        ("password: {} here", "abc[123]" + "xyz"),
        ("GITHUB_PAT={}", TOKENS[0]),
        ("The PIN is {}.", "48" + "21"),
        ("https://host/x?access_token={}&page=2", TOKENS[0]),
        ("Server=db;Password={};Port=5", PASSWORDS[1]),
        ("redis://:{}@cache:6379", "p@ss" + "w0rd"),
        ("curl -u dana:{} host", PASSWORDS[1]),
        ("mysql -u root -p{} shop", PASSWORDS[1]),
        ("Authorization: Token {}", TOKENS[1]),
        ("secret: {} and so on", random_text(5000)),
    ],
    ids=lambda value: value[:12],
)
def test_other_places_of_secrets(text, secret):
    assert mask_secrets(text.format(secret)) == text.format("[masked]")


def test_talk_about_secrets_and_code_that_handles_them_stay():
    lines = [
        "The password is required, and the token is valid for 3600s.",
        "It checks a key (on 1Password's servers), but no more.",
        "Password: required",
        "Key: the 2nd movement is in D minor. The key is to start early.",
        "password = getpass.getpass()",
        "self.password = password",
        'api_key = os.environ["API_KEY"]',
        "token: ${{ secrets.TOKEN_2 }}, PASSWORD=$DB_PASSWORD, password: <your password>",
        "password: ********",
        '<input type="password" name="password" maxlength="50">',
        "See [the password policy](#policy-2), or run it with --tags key1=value1,key2=value2",
        "PWD=/srv/app2/current",
        "token_url: https://auth.example.com/v2/token, password_file: db2.secret",
        "key: photos/2024/img0001.jpg",
        "bypass: route66north, monkey=a1b2c3d4e5f6",
        f"public key: {TOKENS[1]}, NextToken={TOKENS[1]}",
        "The first pass: 12/14 tests. Use a password of 12-character length.",
        f"sha256-{random_text(43)} main-{random_text(40, HEX)} toolu_{random_text(24)}",
    ]
    assert [mask_secrets(line) for line in lines] == lines


@given(st.lists(st.sampled_from([*KEYS[:4], *PASSWORDS, "password", "token", *":= \n\"'`"])))
def test_a_key_among_any_neighbours_is_masked(pieces):
    masked = mask_secrets(" ".join(pieces))
    assert not any(key in masked for key in KEYS)


@pytest.mark.parametrize(
    ("text", "secrets"),
    [
        ("the wifi password is {}", "plum-tree-9|plum-tree|marmalade|plum tree river stone|48213"),
        ("My password for the cabin is {}, so keep it.", "plum-tree-9|Marmalade"),
        ("Here is the wifi password: {}. Thanks!", "correcthorse"),
        ("I changed my bank password to {}.", "plum-tree-9|marmalade"),
        ("the password's {}", "plum-tree-9"),
        ("{} is the wifi password. Use {} as the password for now", "plum-tree-9"),
        ("The wifi key is {}.", "plum-tree-9"),
        ("Das WLAN-Passwort ist {}.", "pflaume-9|Sonnenblume"),
        ("wachtwoord: {}", "Zomer2026"),
        ("le mot de passe du wifi est {}", "prune-9"),
        ("la contraseña del wifi es {}", "ciruela-9"),
        ("пароль от вайфая {}", "sliva-9"),
        ("wifi密码是{}，别说", "plumtree"),
    ],
)
def test_a_password_in_plain_words_is_masked(text, secrets):
    for secret in secrets.split("|"):
        assert mask_secrets(text.replace("{}", secret)) == text.replace("{}", "[masked]")


def test_what_is_said_about_a_password_stays():
    ends = (
        "wrong.|case-sensitive.|in the vault.|stored in 1Password|weak, so change it.|too short"
        "|Base64-encoded|eight characters long.|$DB_PASSWORD|written on the router"
    )
    lines = [f"The password is {end}" for end in ends.split("|")]
    lines += ["The error code is 4040.", "Send the password to Dana.", "Das Passwort ist falsch."]
    assert [mask_secrets(line) for line in lines] == lines
