import csv

import numpy as np
import openpyxl
import pytest

from mesolith import MesolithError
from mesolith.formats.tables import read_table, write_table


def columns_of(tmp_path, content):
    path = tmp_path / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return {k: v.tolist() for k, v in read_table(path).columns(["size", "mass"])[0].items()}


@pytest.mark.parametrize(
    "content",
    [
        "size,mass\n0.5,1950\n2,25\n",
        "size;mass\r\n0,5;1950\r\n2;25\r\n",
        "size;mass\r0,5;1.950\r2;25\r",
        'size,mass\n0.5,"1,950"\n2,25',
        'size,mass\n"0,5",1950\n2,25',
        "size\tmass\n0,5\t1 950\n2\t25\n".encode("utf-16"),
        "\ufeffsep=;\nMass (g);Size [mm];\n;;\n1950; 0.5;\n\n25;2;\n",
        "Prüfung 3, Mischung 1\n\nsize;mass\n0,5;1950\n2;25\n".encode("cp1252"),
        "Lab; 3 March\nsize,mass\n5e-1,1950\n2,25\n",
        "name, size, mass\nNo. 4, 0.5, 1950\n1 1/2 in., 2, 25\n",
        "size   mass\n0.5   1950\n2     25\n",
        "size  mass\n0,5  1950\n2,0  25\n",
        "size,mass\n0.5,1950\nsize,mass\n2,25\n",
    ],
)
def test_every_way_of_saving_gives_the_same_numbers(tmp_path, content):
    assert columns_of(tmp_path, content) == {"size": [0.5, 2], "mass": [1950, 25]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("size;mass\n1;1,950\n", "row 2: 1,950 may be a decimal or thousands"),
        ("size,mass\n0.5,\n\n2,n/a\n", r"mass needs a number in row 2 \(empty\), 4 \(n/a\)"),
        ("size,mass\n0.5,inf\n", r"row 2 \(inf\)"),
        ("size,weight\n1,2\n", "no column is named mass"),
        ("size,mass,Mass\n1,2,3\n", "more than one column is named mass"),
        ("size,mass\n0,5,1950\n", "row 2 has more cells"),
        ("size,mass\n", "no rows under the header"),
        ("", "empty"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, content, message):
    with pytest.raises(MesolithError, match=message):
        columns_of(tmp_path, content)


def test_excel_percent_cells_read_as_shown(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    sheet.append(["size", "mass"])
    sheet.append([2.125, 0.95])
    sheet["B2"].number_format = "0%"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert (table.number(1, 0), table.cell(1, 1), table.number(1, 1)) == (2.125, "95%", 95)


def test_written_numbers_are_exact_and_text_stays_text(tmp_path):
    columns = {"name": ["=1+1", 'a,"b"', "-x"], "value": np.array([0.1 + 0.2, -1e-300, np.nan])}
    write_table(tmp_path / "t.csv", columns)
    with (tmp_path / "t.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert rows[1:] == [["'=1+1", "0.30000000000000004"], ['a,"b"', "-1e-300"], ["'-x", ""]]
    write_table(tmp_path / "t.xlsx", columns)
    cell = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
