from sidecar.engine.storage.sqlite.cache import MAX_BYTES, MAX_SCOPES, ScopeCache


def test_the_least_recently_used_scopes_go_but_never_those_in_use():
    cache = ScopeCache(dict.fromkeys(range(MAX_SCOPES + 2), 1))
    cache[0] = cache.pop(0)
    cache.trim(1, int)
    assert list(cache) == [*range(3, MAX_SCOPES + 2), 0]

    cache[1] = cache[2] = MAX_BYTES
    cache.trim(2, int)
    assert list(cache) == [1, 2]
