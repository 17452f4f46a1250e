import io
import shutil
import tarfile
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from tfdbench.datasets import airquality, physionet, synthetic
from tfdbench.datasets.download import DamagedFileError, DataSource
from tfdbench.errors import InputError
from tfdbench.storage import get_cache_directory


def write_archive(path, stays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as tar:
        for record_id, lines in stays.items():
            text = "\n".join(["Time,Parameter,Value", *lines]).encode()
            member = tarfile.TarInfo(f"set-a/{record_id}.txt")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))
    return path


@pytest.fixture
def server(tmp_path):
    """Serves a folder on the loopback address, and counts the requests."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            httpd.requests += 1

    httpd = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served"))
    httpd.directory, httpd.url, httpd.requests = tmp_path / "served", f"http://127.0.0.1:{httpd.server_port}", 0
    httpd.directory.mkdir()
    threading.Thread(target=httpd.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    yield httpd
    httpd.shutdown()
    httpd.server_close()


def read_toy(directory):
    if (text := (directory / "toy.txt").read_text()) != "right":
        raise DamagedFileError(directory / "toy.txt", "wrong content")
    return text


def test_physionet_parsing_rules(tmp_path):
    stays = {
        1000: ["00:10,HR,70", "00:50,HR,80", "47:59,Na,140", "48:00,Na,1", "03:00,,5", "03:00,Age,50"],
        999: ["05:00,DiasABP,-1"],
        5: ["00:00,Age,50"],
    }
    expected = np.full((2, 48, 35), np.nan)
    expected[0, 5, 0], expected[1, 0, 1], expected[1, 47, 2] = -1, 80, 140
    np.testing.assert_array_equal(physionet.parse_archive(write_archive(tmp_path / "a.tar.gz", stays)), expected)


@pytest.mark.parametrize(
    "damage", [lambda b: b, lambda b: b[: len(b) // 2], lambda b: b[:-4], lambda b: b"", lambda b: b"<html>"]
)
def test_damaged_archive_is_named_and_kept(tmp_path, damage):
    archive = write_archive(tmp_path / "data/physionet/set-a.tar.gz", {1: ["00:10,HR,70"]})
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(InputError, match=r"set-a\.tar\.gz is damaged"):
        physionet.load_values()
    assert archive.exists()


def test_downloads_once_with_a_progress_bar(server, capsys):
    (server.directory / "toy.txt").write_text("right")
    source = DataSource("toy", f"{server.url}/toy.txt", ("toy.txt",))
    assert source.read(read_toy) == source.read(read_toy) == "right"
    assert server.requests == 1
    assert "100%" in capsys.readouterr().err


def test_provided_files_are_preferred(server, tmp_path):
    (tmp_path / "data/toy").mkdir(parents=True)
    (tmp_path / "data/toy/toy.txt").write_text("right")
    assert DataSource("toy", f"{server.url}/toy.txt", ("toy.txt",)).read(read_toy) == "right"
    assert server.requests == 0


def test_bad_download_is_discarded(server):
    source = DataSource("toy", f"{server.url}/toy.zip", ("toy.txt",), zip_directory="deep")
    (server.directory / "toy.zip").write_text("<html>Sign in</html>")
    with pytest.raises(InputError, match="not a zip file"):
        source.read(read_toy)
    with zipfile.ZipFile(server.directory / "toy.zip", "w") as archive:
        archive.writestr("deep/toy.txt", "wrong")
    with pytest.raises(InputError, match="wrong content"):
        source.read(read_toy)
    with zipfile.ZipFile(server.directory / "toy.zip", "w") as archive:
        archive.writestr("deep/toy.txt", "right")
    assert source.read(read_toy) == "right"


def test_offline_error_says_which_file_goes_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError) as error:
        replace(physionet.SOURCE, url=f"{server.url}/set-a.tar.gz").read(read_toy)
    assert "Get set-a.tar.gz from" in str(error.value)
    assert str(tmp_path / "data" / "physionet") in str(error.value)


def test_real_air_quality_downloads_from_its_zip(real_data, server, tmp_path, monkeypatch):
    expected = airquality.load_data()
    with zipfile.ZipFile(server.directory / "release.zip", "w") as archive:
        for file in airquality.SOURCE.files:
            archive.write(real_data / "airquality" / file, f"Code/STMVL/SampleData/{file}")
    monkeypatch.setenv("TFDBENCH_DATA", str(tmp_path / "nothing"))
    monkeypatch.setattr(airquality, "SOURCE", replace(airquality.SOURCE, url=f"{server.url}/release.zip"))
    np.testing.assert_array_equal(airquality.load_data().values, expected.values)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], "rows are not the hours"),
        (lambda lines: lines[:-1], "rows are not the hours"),
        (lambda lines: [*lines[:-1], lines[-1].rsplit(",", 1)[0] + ",12345"], "summing to"),
        (lambda lines: [], "No columns"),
    ],
)
def test_edited_air_quality_is_rejected(real_data, tmp_path, monkeypatch, edit, cause):
    directory = shutil.copytree(real_data / "airquality", tmp_path / "copy/airquality", copy_function=shutil.copyfile)
    ground = directory / airquality.GROUND
    ground.write_text("\n".join(edit(ground.read_text().splitlines())))
    monkeypatch.setenv("TFDBENCH_DATA", str(directory.parent))
    with pytest.raises(InputError, match=cause):
        airquality.load_data()


def test_physionet_is_parsed_once_unless_the_cache_is_damaged(real_data, monkeypatch):
    expected = physionet.load_values()
    (parsed,) = get_cache_directory().glob("parsed/*")
    parsed.write_bytes(parsed.read_bytes()[:1000])
    np.testing.assert_array_equal(physionet.load_values(), expected)
    monkeypatch.delattr(physionet, "parse_archive")
    np.testing.assert_array_equal(physionet.load_values(), expected)


def test_synthetic_is_seeded_with_trend_detail_and_correlation():
    values = synthetic.generate_values()
    np.testing.assert_array_equal(values, synthetic.generate_values())
    assert not np.array_equal(values, synthetic.generate_values(seed=1))
    assert (values[:, -8:].mean(axis=1) - values[:, :8].mean(axis=1)).std() > 0.5
    power = (np.abs(np.fft.rfft(values, axis=1)) ** 2).mean(axis=(0, 2))
    assert power[10] > 3 * power[15]
    assert np.abs(np.corrcoef(values.reshape(-1, 6).T)).mean() > 0.4
