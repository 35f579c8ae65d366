"""Reading other runs' caches."""

import psutil

from speechnorms.analysis.jobs import cache


def test_any_number_of_other_caches_is_read_with_few_open_files(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_OPEN", 3)
    rows = ["ann", "bob"], [None, None], ["", ""]
    for n in range(8):
        with cache.open_cache(tmp_path / f"{n}.csv", *rows) as other:
            for row in (0, 1):
                other.put(row, "", {str(n): row})
    others, keys = sorted(tmp_path.iterdir()), list(map(str, range(8)))
    with cache.open_cache(None, *rows) as own:
        for row in (0, 1):
            assert own.get(row, keys, others) == dict.fromkeys(keys, row)
        held = [each for each in psutil.Process().open_files() if each.path.endswith(cache.SUFFIX)]
        assert len(held) == 3
