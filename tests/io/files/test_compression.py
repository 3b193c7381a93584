"""Every row of a compressed file is read, or the file is refused."""

import bz2
import gzip
import io
import lzma
import shutil
import subprocess
import zipfile

import pyarrow as pa
import pytest
from helpers import write

import ftrl
from ftrl.io.files.streams import TextStream

HALVES = [b"x,y\n" + b"a,1\nb,0\n" * 200, b"c,1\nd,0\n" * 200]
TEXT = b"".join(HALVES)
CODECS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


def text_of(path):
    stream, text = TextStream(str(path)), b""
    for block in stream.blocks():
        text, block.consumed = text + block.text[: block.size].tobytes(), block.size
    stream.close()
    return text


def zipped(*members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, member in enumerate(members):
            archive.writestr(f"{number}.csv", member)
    return out.getvalue()


@pytest.mark.parametrize("codec", CODECS)
def test_streams_that_follow_one_another_are_all_read(tmp_path, codec):
    assert text_of(write(tmp_path / f"t.csv.{codec}", b"".join(map(CODECS[codec], HALVES)))) == TEXT


@pytest.mark.parametrize("pack", [*map(CODECS.get, ["gz", "bz2", "xz", "zst"]), zipped])
def test_the_name_need_not_show_the_compression(tmp_path, pack):
    assert text_of(write(tmp_path / "t.csv", pack(TEXT))) == TEXT


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("damage", ["padded", "bad header", "cut"])
def test_a_second_stream_is_never_dropped_in_silence(tmp_path, codec, damage):
    first, second = map(CODECS[codec], HALVES)
    second = {"padded": bytes(4) + second, "bad header": b"\xff" + second[1:], "cut": second[:-9]}
    path = write(tmp_path / f"t.csv.{codec}", first + second[damage])
    if (codec, damage) == ("gz", "padded"):
        assert text_of(path) == TEXT
    else:
        with pytest.raises(ftrl.FtrlError, match="damaged or cut short"):
            text_of(path)


@pytest.mark.parametrize("command", [["pzstd", "-c"], ["zstd", "--long=31"]])
def test_parallel_and_long_zstd(tmp_path, command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    packed = subprocess.check_output(command, input=TEXT)
    assert text_of(write(tmp_path / "t.csv.zst", packed)) == TEXT


def with_field(archive, place, value):
    """Set a byte of the member's entry in a zip's directory."""
    at = archive.index(b"PK\x01\x02") + place
    return archive[:at] + bytes([value]) + archive[at + 1 :]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (with_field(zipped(TEXT), 8, 1), "encrypted"),
        (with_field(zipped(TEXT), 10, 9), "method is not supported"),
        (zipped(*HALVES), "several files"),
        (zipped(TEXT)[:-30], "cut short"),
    ],
    ids=range(4),
)
def test_a_zip_that_cannot_be_read_says_why(tmp_path, contents, cause):
    with pytest.raises(ftrl.FtrlError, match=cause):
        text_of(write(tmp_path / "t.zip", contents))
