import json
import os
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests import oracle
from workbench import limits, storage
from workbench.model.expression.nodes import to_json

SAMPLES = Path(__file__).parent / "samples"
MODEL = wb.Model.parse("y[k] = 0.1*y[k-1] + lowpass(`Temp °C`[k-2], 3.3)/3", period=0.1)


def sample(kind):
    """Of version 1, which has no checksum to stop a change before its content is looked at."""
    return json.loads((SAMPLES / f"{kind}-v1.json").read_text())


def load_text(text, folder):
    (folder / "file.json").write_text(text)
    return wb.load(folder / "file.json")


@pytest.mark.parametrize("version", [int(file.stem[7:]) for file in SAMPLES.glob("model-v*.json")])
def test_the_sample_files_of_every_version_load_simulate_and_go_on(version):
    model, search = (wb.load(SAMPLES / f"{kind}-v{version}.json") for kind in ("model", "search"))
    recorded = json.loads((SAMPLES / f"recorded-v{version}.json").read_text())
    table = search.data.frame
    errors = np.abs(model.simulate(table, 3) - recorded["simulated"]).to_numpy()
    # In version 1 a warm-up corrected the filters in another way, which shows until they forget it.
    assert errors.max() < (0.01 if version == 1 else 1e-9)
    assert errors[-5:].max() < 1e-12
    free = model.simulate(table, 0)
    np.testing.assert_allclose(free, oracle.simulate(model, table, 0, free.iloc[0]), atol=1e-9)
    assert (model.warmup, model.ranges) == (search.problem.warmup, search.problem.origin.ranges)
    assert (model.period, search.front.scores.tolist()) == (10, recorded["front"])
    assert search.run(2).generation == 5
    assert search.best().size <= 20


def test_a_search_of_version_1_is_saved_again_whole(tmp_path):
    old, stored = wb.load(SAMPLES / "search-v1.json"), sample("search")
    old.save(tmp_path / "again.json")
    new = wb.load(tmp_path / "again.json")
    assert new.to_dict() == old.to_dict()
    assert [[to_json(term) for term in model.terms] for model in new.archive] == [
        stored["candidates"][place]["terms"] for place in stored["archive"]
    ]
    assert [each.traits.island for each in new.archive.candidates] == [
        stored["candidates"][place]["traits"]["tribe"] for place in stored["archive"]
    ]
    assert [len(each.added) for each in new.log] == [len(entry[2]) for entry in stored["log"]]


def test_a_model_comes_back_exactly(tmp_path):
    for model in (MODEL, wb.load(SAMPLES / "model-v1.json"), *map(oracle.random_model, range(9))):
        model.save(tmp_path / "model.json")
        loaded = wb.load(tmp_path / "model.json")
        assert (loaded, loaded.origin) == (model, model.origin)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": storage.VERSION + 1}, "Upgrade"),
        ({"version": "one"}, "damaged"),
        ({"format": "other"}, "not a saved model"),
        ({"kind": "plot"}, "'plot' is missing or unknown"),
        ({"terms": []}, "from 1 to"),
        ({"terms": [["u", -1]]}, "not a number, a signal or an operation"),
        ({"terms": [["system", [["u", 1]]]]}, "No operation 'system'"),
        ({"terms": [["add", [["u", 1]]]]}, "takes 1 arguments"),
        ({"terms": [["lowpass", [["y", 1], [2, False]]]]}, "inputs only"),
        ({"period": -1}, "period"),
    ],
)
def test_a_wrong_or_newer_file_is_named(change, cause, tmp_path):
    with pytest.raises(ValueError, match=f"file.json.*{cause}"):
        load_text(json.dumps(sample("model") | change), tmp_path)


@pytest.mark.parametrize("depth", [150, 400, 100_000])
def test_a_file_that_nests_too_deep_is_refused(depth, tmp_path):
    term = '["neg", [' * depth + '["u", 0]' + "]]" * depth
    with pytest.raises(ValueError, match="damaged"):
        load_text(json.dumps(sample("model") | {"terms": ["?"]}).replace('"?"', term), tmp_path)


def test_a_file_that_is_cut_short_missing_or_too_large_is_named(tmp_path, monkeypatch):
    for text in ("", "u,y\n1,2\n", json.dumps(sample("search"))[:-100]):
        with pytest.raises(ValueError, match="damaged"):
            load_text(text, tmp_path)
    with pytest.raises(ValueError, match="no file"):
        wb.load(tmp_path / "other.json")
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    with pytest.raises(ValueError, match="limit"):
        wb.load(SAMPLES / "model-v1.json")


def spoil(content, rng):
    """Put a wrong value at a random place."""
    while True:
        key = rng.choice(list(content) if isinstance(content, dict) else range(len(content)))
        if not (isinstance(content[key], dict | list) and content[key] and rng.random() < 0.85):
            content[key] = rng.choice([None, -1, 10**30, 1e400, "x", [], {}, [[]], True])
            return
        content = content[key]


@pytest.mark.parametrize("kind", ["model", "search"])
def test_damage_anywhere_gives_a_working_file_or_a_value_error(kind, tmp_path):
    table, refused = wb.load(SAMPLES / "search-v1.json").data.frame, 0
    for seed in range(60):
        spoil(content := sample(kind), Random(seed))
        refused += 1
        with suppress(ValueError):
            loaded = load_text(json.dumps(content), tmp_path)
            for model in [loaded] if kind == "model" else loaded.population:
                model.rmse(table)
            refused -= 1
    assert refused > 20


@given(st.integers(0, 255))
def test_no_change_of_one_byte_loads_as_other_data(tmp_path_factory, byte):
    path = tmp_path_factory.mktemp("bytes") / "file.json"
    storage.write(path, "x", {"a": [1.5, "°"]})
    whole = path.read_bytes()
    expected = {"format": storage.FORMAT, "version": storage.VERSION, "kind": "x", "a": [1.5, "°"]}
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([byte]) + whole[place + 1 :])
        with suppress(ValueError), storage.reading(path) as content:
            assert content == expected


def test_the_checksum_survives_indenting_and_cannot_be_switched_off(tmp_path):
    MODEL.save(tmp_path / "file.json")
    text = (tmp_path / "file.json").read_text()
    assert load_text(json.dumps(json.loads(text), indent=2), tmp_path) == MODEL
    for old, new in [('"version": 2', '"version": 1'), ("checksum", "checksun"), ("3.3", "3.4")]:
        with pytest.raises(ValueError, match="checksum"):
            load_text(text.replace(old, new), tmp_path)


def test_a_failed_save_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    MODEL.save(tmp_path / "model.json")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        oracle.random_model(0).save(tmp_path / "model.json")
    assert [wb.load(path) for path in tmp_path.iterdir()] == [MODEL]


def test_a_save_waits_while_another_program_holds_the_file(tmp_path, monkeypatch):
    replace, waited = Path.replace, []

    def held_for_a_second(draft, target):
        if sum(waited) < 1:
            raise PermissionError(13, "Access is denied")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", held_for_a_second)
    monkeypatch.setattr(time, "sleep", waited.append)
    MODEL.save(tmp_path / "model.json")
    assert [wb.load(path) for path in tmp_path.iterdir()] == [MODEL]


def test_a_process_killed_while_saving_leaves_a_whole_file(tmp_path):
    path = tmp_path / "run.json"
    script = (
        "import sys, workbench as wb\ns = wb.load(sys.argv[1])\nwhile True: s.save(sys.argv[2])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, SAMPLES / "search-v1.json", path]
    ) as child:
        while child.poll() is None and not (path.exists() and list(tmp_path.glob(".*.draft"))):
            time.sleep(0.001)
        child.kill()
    assert wb.load(path).step().generation == 4


def test_a_save_clears_only_its_own_abandoned_drafts(tmp_path):
    names = [".m[1].json.0000000a.draft", ".m[1].json.0000000b.draft", ".m1.json.0000000c.draft"]
    for name, age in zip(names, [3600, 0, 3600], strict=True):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time.time() - age,) * 2)
    MODEL.save(tmp_path / "m[1].json")
    assert {path.name for path in tmp_path.iterdir()} == {"m[1].json", *names[1:]}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and links")
def test_saving_keeps_a_private_file_private_and_a_link_a_link(tmp_path):
    (tmp_path / "real.json").touch(0o600)
    (tmp_path / "link.json").symlink_to("real.json")
    MODEL.save(tmp_path / "link.json")
    assert wb.load(tmp_path / "real.json") == MODEL
    assert stat.S_IMODE((tmp_path / "real.json").stat().st_mode) == 0o600


def test_a_place_that_cannot_hold_a_file_is_named(tmp_path):
    for path in (tmp_path, tmp_path / "no" / "model.json", None):
        with pytest.raises(ValueError, match="Cannot save"):
            MODEL.save(path)
