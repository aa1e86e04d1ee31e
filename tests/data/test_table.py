import gzip
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wsncosim.data import cells, rows
from wsncosim.data.ids import node_id
from wsncosim.data.table import read_table
from wsncosim.errors import InputError

JOULES = {"j": 1.0, "mj": 1e-3}


@pytest.mark.parametrize("value", [16, "16", "16.0", " 16 ", "016", 16.0, np.int64(16), "1.6e+01"])
def test_a_whole_number_is_one_id_however_it_is_spelt(value):
    assert node_id(value) == 16
    assert type(node_id(value)) is int


@pytest.mark.parametrize("text", ["gw", "GW", "1.10", "12e4", "05-43-32", "9" * 25])
def test_other_ids_stay_as_they_are(text):
    assert node_id(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "node,energy\n1,1234.5\n2,-0.25\n",
        "\ufeffNode , ENERGY \r\n1, 1234.5\r\n\r\n2, -0.25",
        "node,energy\r1,1234.5\r2,-0.25\r",
        "node;energy\n1;1.234,5\n2;-0,25\n;\n",
        "node energy (J)\n  1   1234,5\n  2   \u22120,25\n",
        "node\tenergy\t\n1.0\t1.2345e3\t\n2.0\t-.25\t\n",
        'sep=,\n"node","energy"\n"1","1,234.5"\n"2","-0.25"\n',
        'node,note,energy\n1,"two\nlines, too",1234.5\n2,5" disk,-0.25\n',
        "Bench run 7\nExported,2024-01-31\n\nnode,energy\n1,1234.5\n2,-0.25\nTotal,1234.25\n",
        "# by hand\n# node energy\n1 1234.5\n# 9 9\n2 -0.25\n",
        "Mote,Measured\nnode,energy\n,mJ\n1,1234500\n2,-250\n",
        "energy_mJ|node\n1234500|1\n-250|2\n",
    ],
)
def test_spellings_of_one_table(write, text):
    table = read_table(write(text))
    assert table.require("node").nodes() == [1, 2]
    assert table.require("energy", units=JOULES).numbers() == pytest.approx([1234.5, -0.25])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("node,energy\n", "no data rows"),
        ("node,energy\n1,2\n\n2,about 3\n", "line 4: 'about 3' in column 'energy' is not a number"),
        ("node,energy\n1,about 3\n2,2\n", "line 2: 'about 3'"),
        ("node,energy\n1,inf\n", "line 2: 'inf'"),
        ("node,energy\n1,1e999\n", "line 2: .* not a finite number"),
        ("node,energy\n1,2\n2\n", "line 3: column 'energy' has no value"),
        ("node,energy\n1,2\n2,3,5\n3,4\n", "line 3: 3 cells, but the header names 2"),
        ("node volts energy\n1 3 2\n2 3\n3 3 4\n", "line 3: 2 cells"),
        ("node;energy\n1;1,234\n2;5\n", "line 2: '1,234' .* decimal mark or a thousands mark"),
        ("node;energy\n1;1,5\n2;2.5\n", "line 2: '1,5' .* decimal mark"),
        ('node,energy\n1,2\n2,"3\n4,5\n', "line 3: a quotation mark"),
        ("node,energy (kWh)\n1,2\n", "unknown unit"),
        ("node,energy,Energy\n1,2,3\n", "same name"),
        ("node,power\n1,2\n", "no column is named 'energy'. The columns are: node, power"),
        ("node,energy\n1,2\n".encode("utf-16"), "not UTF-8"),
        ('{\n"a": 1\n}\n', "is JSON"),
    ],
)
def test_errors_name_file_line_and_cause(write, text, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_table(write(text)).require("energy", units=JOULES).numbers()


def test_another_column_settles_what_a_comma_means(write):
    assert read_table(write("a;b\n1,234;0,5\n")).column(0).numbers() == [1.234]
    assert read_table(write("a;b\n1,234;0.5\n")).column(0).numbers() == [1234]


def test_a_single_column_with_spaces_in_its_title(write):
    table = read_table(write("Supply current (mA)\n17.4\n18.8\n"))
    assert table.require("supply current", units={"ma": 1e-3}).numbers() == pytest.approx(
        [0.0174, 0.0188]
    )


def test_unreadable_files(write, tmp_path):
    cut = write(gzip.compress(b"a,b\n1,2\n" * 100)[:-12], "cut.csv.gz")
    for path in (cut, write("a,b\n1,2\n", "plain.gz"), tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            read_table(path)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINES", "MAX_CELLS"])
def test_limits_apply_to_the_unpacked_text(write, monkeypatch, limit):
    path = write(gzip.compress(b"1,2,3\n" * 2000), "bomb.csv.gz")
    assert len(read_table(path)) == 2000
    monkeypatch.setattr(rows, limit, 1000)
    with pytest.raises(InputError, match="limit"):
        read_table(path)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("time\n2024-02-01T13:00:30", None),
        ("a,time\n1,2024-02-01 14:00:30+01:00", None),
        ("a,time\n1,2024/2/1 13:00:30Z", None),
        ("time;a\n1 Feb 2024 1:00:30 PM;1", None),
        ("date,time\n2024-02-01,13:00:30", None),
        ("time,a\n01.02.2024 13:00:30,1", "dmy"),
        ("time,a\n2/1/24 13:00:30,1", "mdy"),
        ("time,a\n01/02/2024 13:00:30,1\n13/02/2024 00:00:00,1", None),
        ("timestamp\n1706792430", None),
        ("timestamp\n1706792430000", None),
        ("time (ms)\n1706792430000", None),
    ],
)
def test_spellings_of_one_instant(write, text, order):
    expected = datetime(2024, 2, 1, 13, 0, 30, tzinfo=UTC).timestamp()
    assert read_table(write(text)).time().seconds(order)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/02/2024"], "day or the month first"),
        (["13/02/2024", "02/14/2024"], "line 3: .* not a date"),
        (["2024-02-30"], "not a date"),
        (["45323.5", "45323.6"], "may be a date or a number of seconds"),
        (["20240131", "20240230"], "line 3: .* not a date"),
        (["23:59:30", "00:00:00"], "line 3: .* midnight"),
        (["2024-02-01 10:00Z", "2024-02-01 10:01"], "time zone"),
        (["2024-02-01 10:61"], "not a time of day"),
    ],
)
def test_doubtful_times_are_refused(write, cells, message):
    with pytest.raises(InputError, match=message):
        read_table(write("time,a\n" + "".join(f"{cell},1\n" for cell in cells))).time().seconds()


def test_a_numeric_clock_that_restarts_each_day_is_refused(write):
    with pytest.raises(InputError, match="starts anew each day"):
        read_table(write("date,time\n2024-02-01,10\n2024-02-01,30\n2024-02-02,20\n")).time()


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1),
    st.sampled_from([",", ";", "\t", " ", ", "]),
    st.booleans(),
)
def test_numbers_come_back_exactly(tmp_path_factory, values, separator, header):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    lines = [["a", "b", "c"]] * header + [list(map(repr, row)) for row in values]
    path.write_text("\n".join(map(separator.join, lines)))
    table = read_table(path)
    assert list(zip(*(table.column(i).numbers() for i in range(3)), strict=True)) == values


def test_reading_does_not_import_pandas(write):
    code = (
        "import sys; from wsncosim.data import datasets, links, positions, readings, samples;"
        "positions.read_positions(sys.argv[1]); print({'pandas', 'pooch'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, write("1 0 0\n2 5 0\n")])
    assert output.strip() == b"set()"


@pytest.mark.parametrize("header", ["time_ms,a\nms,-", "time (ms),a\nmsec,C", "time,a\n[ms],-"])
def test_a_unit_may_stand_in_the_header_and_below_it(write, header):
    assert list(read_table(write(f"{header}\n0,1\n500,2\n1000,3\n")).time().seconds()) == [
        0,
        0.5,
        1,
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("NaN,1\n30,2\n60,3", "line 2: 'NaN' .* has no time"),
        ("2.9 s,1\n30,2\n60,3", "line 2: '2.9 s' .* is not a number"),
        ("soon,1\n30,2\n60,3", "line 2: 'soon' .* is not a number"),
        ("2024-01-01,1\n2024-01-02,2\n45,3", "line 4: '45' .* is not a date"),
        ("ms,-\n0,1\n30,2\n60,3", "'time_s' has another unit, 'ms'"),
    ],
)
def test_a_wrong_time_is_named_for_what_it_is(write, rows, message):
    with pytest.raises(InputError, match=message):
        read_table(write(f"time_s,a\n{rows}\n")).time().seconds()


def test_a_single_column_of_words_has_a_header_only_on_top(write):
    assert read_table(write("Label\nwarm\ntarget\n")).require("label").texts() == ["warm", "target"]
    assert read_table(write("warm\ncold\nclass\n")).column(0).texts() == ["warm", "cold", "class"]


def test_a_long_column_keeps_its_order_and_names_a_late_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_BLOCK", 64)
    path, values = tmp_path / "long.csv", np.arange(300) / 4
    path.write_text(text := "value\n" + "".join(f"{value}\n" for value in values))
    assert np.array_equal(read_table(path).require("value").numbers(), values)
    for bad in ("1e999", "1.2.3"):
        path.write_text(text + bad)
        with pytest.raises(InputError, match="line 302"):
            read_table(path).require("value").numbers()
