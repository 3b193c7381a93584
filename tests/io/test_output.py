"""Files appear whole or not at all."""

import bz2
import gzip
import lzma

import numpy as np
import pytest

from ftrl.io.output import replacing, table_output


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_output_does_not_name_its_draft(tmp_path, suffix, codec):
    with table_output(tmp_path / f"t.csv.{suffix}") as writer:
        writer.write({"p": np.array([0.5])})
    contents = (tmp_path / f"t.csv.{suffix}").read_bytes()
    assert codec.decompress(contents) == b"p\n0.5\n"
    assert b".tmp" not in contents


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("out", "old")]


def test_a_link_and_a_private_mode_survive(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with replacing(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
