"""Ordinary words that stand where a credential could."""

from sidecar.redaction.scan import word_set

CREDENTIAL_WORDS = word_set("""
    password passwords passwd pass pwd pw passphrase secret secrets token tokens key keys apikey credential credentials
    creds auth cookie jwt pin passwort wachtwoord senha
""")

# Any of these makes a value a stand-in: your-api-key-here, REPLACE_ME.
PLACEHOLDER_WORDS = word_set("""
    your yours here placeholder example sample dummy fake mock replace insert paste enter todo tbd fixme redacted
    masked hidden removed omitted changeme change
""")

# Beside a credential word, these describe a value: my-api-key, test_token.
LABEL_WORDS = word_set("my test api access refresh client app db session csrf confirm forgot x")

# Any of these makes several words a sentence rather than a passphrase.
FUNCTION_WORDS = word_set("""
    a an the is are was were be been being am do does did has have had can could may might must shall should will would
    not no never of for to in on at by from with without as into via per than then and or but if when while because so
    that this these those it its you your we our they their he she his her what which who how why where there any each
    every all some only also too very just still see use using please enter against after before during between
    through once upon about like unless until within across
""")

# Literals, types and keywords of common languages.
CODE_WORDS = word_set("""
    null nil none nan undefined true false yes no on off str string bytes byte bool boolean int integer number float
    char varchar nvarchar text blob bytea any object dict list array tuple map set option optional secretstr secretbytes
    securestring charsequence unknown never void self this new await async yield lambda function func fn def return
    const let var not if else type value val values data input args arg kwargs params config options opts result
    response request req res user username name env environ item items node other raw plain plaintext hash hashed
    exports settings cfg conf process os encoded default read write include omit inherit foo bar baz abc xyz n/a na ok
""")

# What people say about a credential. Regular endings (-ed, -ing, -ly…) are matched by pattern instead.
PREDICATE_WORDS = word_set("""
    wrong right correct incorrect valid invalid empty blank absent present unset same different identical similar equal
    weak strong weaker stronger short shorter long longer small large big tiny huge simple simpler complex easy easier
    hard harder good better best bad worse worst fine okay great poor safe safer unsafe secure insecure private public
    random unique old older newer fresh stale current live dead gone lost stolen broken known unknown shown hidden given
    taken written forgotten chosen seen sent kept held left put reset made done built bound found told clear cleartext
    open ready mandatory necessary unnecessary temporary permanent static dynamic constant global local remote internal
    external numeric alphanumeric lowercase uppercase ascii unicode binary hex mine ours theirs below above elsewhere
    somewhere nowhere anywhere everywhere inside outside now again already always often sometimes later soon today
    tomorrow yesterday back out up down over under enough important irrelevant relevant redundant obsolete legacy
    common standard normal typical real actual essential critical crucial vital trivial confidential special general
    generic specific basic automatic manual implicit explicit separate accurate adequate sufficient insufficient
    compliant consistent inconsistent persistent transient ephemeral opaque corrupt garbage gibberish junk nothing
    something anything whatever one two both first last next due free full complete incomplete intact match mismatch
    error failure success problem issue part length strength policy field form minimum maximum min max auto prompt
    stdin file vault keychain keyring bitwarden lastpass keepass bcrypt scrypt argon crypt plain ldap oauth sso saml
    kerberos digest bearer required okay ask skip test-only tricky fake bogus useless unusual strange weird odd
""")

# A number after one of these counts things: issue1234, line200.
NUMBERED_WORDS = word_set(
    "issue bug pr ticket task line port error code http build node server host ubuntu windows win"
)

# What follows a flag in a sentence about it.
FLAG_TALK = word_set("""
    flag flags argument arguments switch parameter instead takes works requires accepts expects needs sets overrides
    prompts reads makes lets gets leaks shows fails cannot
""")
# Passwords that come with a product or a tutorial, and that a conversation also uses as words.
DEFAULT_PASSWORDS = word_set("""
    postgres postgresql mariadb mongodb oracle rabbitmq elastic grafana keycloak airflow jenkins wordpress minioadmin
    docker ubuntu debian raspberry vagrant tomcat django laravel cassandra clickhouse superset administrator manager
    system public example sample develop development production testing foobar
""")
