import gzip

import numpy as np
import pytest

from kinelm.errors import KineLMError
from kinelm.io import numbers
from kinelm.io.table import find_layout, read_table

CLEAN = 'Trial,Start (s),Caption\n01,0,"walks, then\nstops"\n02,1,NA\n'


@pytest.mark.parametrize("expected", [(), ("caption",)])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN, [2, 4]),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 4]),
        ("My takes,,\n\n" + CLEAN.replace("02", ",,\n\n02"), [4, 8]),
        ('sep=;\nTRIAL; start s ;caption;\n01;0;"walks, then\nstops";\n02;1;NA;\n', [3, 5]),
        ('trial\tstart_s\tcaption\n01\t0\t"walks, then\nstops"\n02\t1\tNA', [2, 4]),
    ],
)
def test_saved_forms_give_the_same_strings_with_their_lines(tmp_path, text, lines, expected):
    (tmp_path / "a.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "a.csv", expected)
    assert table.to_dict("list") == {
        "trial": ["01", "02"],
        "start_s": ["0", "1"],
        "caption": ["walks, then\nstops", "NA"],
    }
    assert list(table.index) == lines


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "is empty"),
        (b"a,b\n1,2\n1,2,3\n", "line 3: has 3 cells"),
        (b'a,b\n1,"2\n3,4\n', "line 2: .*quotes"),
        (b"a,A\n1,2\n", "two columns"),
        (b"b,c\n1,2\n", "needs a column 'a'"),
        (b"a,b\n\xe9,1\n", "UTF-8"),
    ],
)
def test_bad_tables_name_the_place(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(KineLMError, match=f"a.csv.*{message}"):
        read_table(tmp_path / "a.csv", required=["a"])


def read(path, most_rows=1000):
    return numbers.read_numbers(find_layout(path, lambda names: "a" in names), [2, 0], most_rows)


def test_numbers_keep_their_lines_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(numbers, "_BLOCK_CHARACTERS", 8)
    with gzip.open(tmp_path / "a.csv.gz", "wt") as file:
        file.write("title\na;text;c\n1,5;x.y;2\n\n# pause\n;;\n3\n-1e-2;;nan\n4;z;5;;\n")
    lines, values = read(tmp_path / "a.csv.gz")
    assert list(lines) == [3, 7, 8, 9]
    np.testing.assert_array_equal(values, [[2, 1.5], [np.nan, 3], [np.nan, -0.01], [5, 4]])


def test_a_comma_among_decimal_points_is_not_guessed(tmp_path):
    (tmp_path / "a.csv").write_text("a;b;c\n999.5;0;1\n1,234;0;1\n")
    with pytest.raises(KineLMError, match="line 3, column a: '1,234'"):
        read(tmp_path / "a.csv")


def test_too_many_rows_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c\n" + "1.00,2.00,3.00\n" * 11)
    assert len(read(tmp_path / "a.csv", 11)[0]) == 11
    with pytest.raises(KineLMError, match="over 10 rows"):
        read(tmp_path / "a.csv", 10)
