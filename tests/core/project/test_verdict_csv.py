import csv
import io
import math
import random
from dataclasses import asdict

import pytest

from segstudio.core import BandMapping, SegstudioError, WorkingSize
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, Origin, Tile, Verdict, VerdictRecord
from segstudio.core.project.verdict_csv import read_verdicts, write_verdicts

CLEAN = "k,uw,verdict\n31.5,0.25,over\n1778.25,0.125,under\n"
NAMES = ["Zoë", "=1+1", "'=quoted", "-x", 'a,"b";c', "two\nlines", "a\rb", "@here", "'plain"]


@pytest.fixture
def read(tmp_path):
    def read_text(text, **defaults):
        (tmp_path / "v.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_verdicts(tmp_path / "v.csv", **defaults)

    return read_text


@pytest.fixture
def records():
    size, setup = WorkingSize.parse("0.5um"), Setup(bands=BandMapping(use=(0, 2), range=(-1.5, 900)))
    placed = [
        VerdictRecord(
            list(Verdict)[i % 4],
            {"k": [1.778, 10 ** (i / 8)][i % 2], "compactness": 20.0},
            {"uw": 1 / (i + 3), "edge_noise": -1e-7 * i},
            setup,
            size,
            Tile(ImageRef(f"{i:064x}", i, name, 3, 2.5e-7), size, Rect(i, 2, 160, 120), 1, i),
            name,
            Origin.GUIDED,
            1.7e9 + i / 7,
        )
        for i, name in enumerate(NAMES)
    ]
    return [*placed, VerdictRecord(Verdict.WELL, {"k": 5.0}, {"uw": 0.0}, Setup(), WorkingSize())]


def as_text(records):
    stream = io.StringIO()
    write_verdicts(records, stream)
    return stream.getvalue()


def test_round_trip_keeps_everything_and_text_stays_text(read, records):
    text = as_text(records)
    assert list(map(asdict, read(text))) == list(map(asdict, records))
    assert not any(row["observer"].startswith(tuple("=+-@")) for row in csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        "k;uw;verdict\n31,5;0,25;over.\n1\N{NO-BREAK SPACE}778,250;0,125;under",
        "sep=;\nK;U_w;Verdict;;\n31,5;25%;Over-segmented;;\n;;;;\n1.778,25;1,25E-01;UNDER;;\n",
        'Verdicts, "May\n\nverdict,note,UW,k\nover,"a\nb",.25,31.5\n\n'
        'verdict,note,UW,k\nunder,,0.125,"1,778.25"',
    ],
)
def test_as_spreadsheets_save_it(read, text):
    assert read(text) == read(CLEAN)
    assert [(each.k, each.uw, each.verdict) for each in read(text)] == [
        (31.5, 0.25, "over"),
        (1778.25, 0.125, "under"),
    ]


def test_the_other_numbers_tell_thousands_from_decimals(read):
    assert read("k;uw;verdict\n1.778;0,5;well")[0].k == 1778
    assert read("k;uw;verdict\n1,778;0,5;well")[0].k == 1.778
    assert read("k,uw,verdict\n1.778,0.5,well")[0].k == 1.778
    with pytest.raises(SegstudioError, match=r"line 2: k '1,778' could have"):
        read("k;uw;verdict\n1,778;0;well")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("10,0.5,fine", "verdict 'fine' is none of"),
        ("ten,0.5,well", "k 'ten' is not a number"),
        ("10,nan,well", "not a number"),
        ("10,,well", "uw is missing"),
        ("0,0.5,well", "above 0"),
        ("10,1.5,well", "from 0 to 1"),
        ("10,0,5,well", "4 values for 3 columns"),
        ('10,0.5,"well\n20,0.5,well', "quotation mark"),
    ],
)
def test_a_bad_row_is_named_by_its_line(read, row, cause):
    with pytest.raises(SegstudioError, match=rf"v\.csv, line 6: .*{cause}"):
        read(f"Title\n{CLEAN}\n{row}\n")


def test_a_spreadsheets_digits_and_accents_name_the_same_step_and_observer(read):
    (record,) = read("k,uw,verdict,observer\n177.827941,0.5,well,Zoe\N{COMBINING DIAERESIS}")
    assert (record.k, record.observer) == (LADDER[18], "Zoë")


def test_other_encodings_and_missing_columns(read):
    with pytest.raises(SegstudioError, match="save it as 'CSV UTF-8'"):
        read(CLEAN.encode("utf-16"))
    with pytest.raises(SegstudioError, match="no column called uw:"):
        read("k,verdict\n1,over")


def test_defaults_and_rows_that_only_name_an_image(read):
    size = WorkingSize.parse(640)
    first, second, other = read(
        "image,k,uw,verdict\na,9,.1,over\na,9,.2,well\nb,9,.3,well", working_size=size
    )
    assert first.tile.image == second.tile.image != other.tile.image
    assert first.tile != second.tile and first.working_size == size


def test_truncated_and_altered_files_give_an_error_or_valid_records(read, records):
    content, chance = as_text(records).encode(), random.Random(0)
    refused = 0
    for _ in range(600):
        at = chance.randrange(len(content))
        inserted = chance.choice(
            [b"", b'"', b",", b"\n", b"\0", b"-", b"e999", b"9" * 400, chance.randbytes(1)]
        )
        damaged = content[:at] + chance.choice([b"", inserted + content[at + chance.randrange(3) :]])
        try:
            found = read(damaged)
        except SegstudioError as error:
            refused += 1
            assert "v.csv" in str(error) and "\n" not in str(error)
            continue
        for record in found:
            assert record.k > 0 and 0 <= record.uw <= 1
            assert all(map(math.isfinite, [*record.features.values(), *record.parameters.values()]))
    assert 200 < refused < 600
