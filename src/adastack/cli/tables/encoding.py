"""The encoding of a text file."""

import codecs
import re
from itertools import islice
from typing import IO

from adastack.cli.arguments.dialect import FileProfile
from adastack.cli.messages import InputError, note

_BLOCK_SIZE = 2**20  # larger ones miss the CPU's cache
_SAMPLE_SIZE = 2**23
_SAMPLE_LINES = 500
# What spreadsheets write, by Python's names. Among all encodings, a few words could be anything.
_CANDIDATES = [
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "cp949", "gb18030", "big5", "euc_jp", "koi8-r", "mac-roman", "cp850"),
]
# chardet scores a few words far below prose, so its lead over other readings counts as well.
_MIN_CONFIDENCE = 0.02
_MIN_LEAD = 2


def detect_encoding(file: IO[bytes], source: str, training: FileProfile) -> str:
    """UTF-8 or UTF-16 where the bytes prove it, else chardet's verdict or the training file's."""
    if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        file.seek(0)
        return "utf-16"
    sample = _non_ascii_lines(file)
    if _decode(sample, "utf-8") is not None:
        return "utf-8"
    encoding = _confident_guess(sample)
    if trained := training.dialect.encoding:
        text = _decode(sample, trained)
        has_names = text and any(name in text for name in training.names if not name.isascii())
        could_be_guessed = codecs.lookup(trained).name in [*_CANDIDATES, "utf-16"]
        if text and (has_names or not could_be_guessed or (not encoding and trained != "utf-16")):
            encoding = trained
    if encoding is None:
        raise InputError(
            f"{source} is not UTF-8 text, Parquet or a workbook. If it is text, its encoding is "
            "unclear: name the --encoding. Excel writes cp1252 in western Europe and the Americas."
        )
    note(f"{source} is not UTF-8; it is read as {encoding} (--encoding says otherwise).")
    return encoding


def _confident_guess(sample: bytes) -> str | None:
    import chardet  # most files are UTF-8, and need not wait for this

    # Digits and repeats say nothing of the encoding, and would dilute the score.
    words = (word for word in re.split(rb'[\s,;"]+', sample) if not word.isascii())
    guesses = chardet.detect_all(
        b" ".join(dict.fromkeys(words)),
        ignore_threshold=True,
        include_encodings=_CANDIDATES,
        compat_names=False,
    )
    best, confidence = guesses[0]["encoding"], guesses[0]["confidence"]
    if text := _decode(sample, best):
        rivals = (g["confidence"] for g in guesses if _decode(sample, g["encoding"]) != text)
        if confidence >= max(_MIN_CONFIDENCE, _MIN_LEAD * max(rivals, default=0)):
            return best
    return None


def _decode(sample: bytes, encoding: str | None) -> str | None:
    try:
        return sample.decode(encoding or "ascii")
    except UnicodeError:
        return None


def _non_ascii_lines(file: IO[bytes]) -> bytes:
    """Only these lines say anything of the encoding, and they may come late."""
    file.seek(0)
    while (block := file.read(_BLOCK_SIZE) + file.readline(_BLOCK_SIZE)) and block.isascii():
        pass
    block += file.read(_SAMPLE_SIZE) + file.readline(_SAMPLE_SIZE)
    file.seek(0)
    lines = (line for line in block.splitlines() if not line.isascii())
    return b"\n".join(islice(lines, _SAMPLE_LINES))
