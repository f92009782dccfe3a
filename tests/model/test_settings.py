import pytest

from sidecar.model.errors import SettingsError
from sidecar.model.settings import dump_settings, parse_settings

EXTERNAL = {"mode": "external", "baseUrl": "http://127.0.0.1:1"}


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"recalTimeout": 1}, "the nearest valid one is recallTimeoutMs"),
        ({"userId": "u"}, "the nearest valid one is scope.userId"),
        ({"scope": {"workspceId": "w"}}, "the nearest valid one is scope.workspaceId"),
        ({"baseUrl": "http://127.0.0.1"}, "baseUrl belongs to mode: external or memoryrouter"),
        ({**EXTERNAL, "databasePath": "/x"}, "databasePath belongs to mode: managed"),
        ({"mode": "hosted"}, "mode must be managed, external or memoryrouter"),
        ({"mode": "external"}, "baseUrl: Field required"),
        ({**EXTERNAL, "baseUrl": "ftp://x"}, "baseUrl: must be an http or https URL"),
        ({"databasePath": "memory.sqlite"}, "databasePath: must be an absolute path"),
        ({"recall": "no"}, "recall: Input should be a valid boolean"),
        ({"recallTimeoutMs": 0}, "recallTimeoutMs: Input should be greater than or equal to 1"),
        ({"store": True, "writeback": False}, "store and writeback are the same setting"),
        ({"embeddingModel": "none"}, "embeddingModel belongs to engine: builtin"),
        ({"scope": 3}, "scope: must be a mapping"),
        ([], "must be a mapping"),
    ],
)
def test_a_mistake_is_named(config, complaint):
    with pytest.raises(SettingsError, match=complaint):
        parse_settings(config)


@pytest.mark.parametrize(
    "config",
    [
        {"mode": "memoryrouter", "apiKey": ["hunter2"]},
        {"mode": "memoryrouter", "apiKeyEnv": "mk-hunter2"},
        {**EXTERNAL, "baseUrl": "https://me:hunter2@bridge.invalid"},
        {**EXTERNAL, "baseUrl": "https://bridge.invalid:hunter2"},
        {"apikey": "hunter2"},
    ],
)
def test_an_error_never_repeats_a_value(config):
    with pytest.raises(SettingsError) as error:
        parse_settings(config)
    assert "hunter2" not in str(error.value)


def test_defaults_follow_the_backend():
    configs = [None, {"requestTimeoutMs": 700}, {"engine": "builtin"}, {"mode": "memoryrouter"}]
    found = [(settings.recall_deadline_ms, settings.store_limit) for settings in map(parse_settings, configs)]
    assert found == [(10_000, 100_000), (700, 100_000), (2500, 100_000), (2500, 8000)]


def test_saved_settings_read_back_the_same_and_without_the_key():
    settings = parse_settings({"store": False, "command": "x y", "scope": {"workspaceId": None}})
    assert parse_settings(dump_settings(settings)) == settings
    assert parse_settings(dump_settings(settings)).scope.model_fields_set == {"workspace_id"}
    assert dump_settings(parse_settings({"mode": "memoryrouter", "apiKey": "k"})) == {"mode": "memoryrouter"}
