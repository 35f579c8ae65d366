import csv
import datetime
import io
import math
import sys
import tracemalloc
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechnorms.analysis import tables
from speechnorms.analysis.errors import TableError

CLEAN = "speaker,sex,age,F0\n007,female,90,201.5\nJosé,male,41,-98.25\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def read(folder, content):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.read_table(path)


def assert_clean(table):
    assert list(table) == ["speaker", "sex", "age", "F0"]
    assert list(table["speaker"]) == ["007", "José"]
    assert list(table["sex"]) == ["female", "male"]
    assert list(tables.numbers(table, "age")) == [90, 41]
    assert list(tables.numbers(table, "F0")) == [201.5, -98.25]


VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Voices, March 2024\n\n" + CLEAN,
    "padded titles": "Voices, all, 2024;;;\nSite:;Oslo;;\nn;2;;\n;;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "header case": CLEAN.replace("speaker,sex,age", "Speaker , SEX,Age (years)"),
    "spellings": CLEAN.replace("female", "F").replace("male", " Male").replace("90", "Over 90"),
    "quoted commas": CLEAN.replace("201.5", '"201,5"').replace("-98.25", '"−98,25"'),
    "total": CLEAN + "Total,,131,103.25\n",
    "statistics": SEMICOLONS + "\n;Mean:;65,5;5,2E+01\n;SD;#DIV/0!;n/a\n;Max;90;201,5\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "abbreviated": CLEAN.replace("female", "F.").replace("male", "m."),
    "accent apart": CLEAN.replace("é", "e\u0301"),
    "full width": CLEAN.replace("female", "Ｆ"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "Voices\n\n" + SEMICOLONS.replace(";", "   "),
    "commented": "; Readers\n;\n;" + CLEAN.replace(",", " | "),
    "pasted": CLEAN.replace("José", "speaker,sex,age,F0\nJosé"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_table(tmp_path, variant):
    assert_clean(read(tmp_path, VARIANTS[variant]))


def test_a_workbook_gives_the_sheet_with_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet()
    for row in (
        ["Voices"],
        [],
        ["Speaker", "Sex", "Age", "F0"],
        ["007", "f", "90+", 201.5],
        ["José", "M", 41, -98.25],
    ):
        sheet.append(row)
    book.save(tmp_path / "table.xlsx")
    table = tables.read_table(tmp_path / "table.xlsx")
    assert_clean(table)
    assert table["age"].to_dict() == {4: "90+", 5: "41"}

    book.copy_worksheet(sheet)
    book.save(tmp_path / "table.xlsx")
    with pytest.raises(TableError, match="several sheets"):
        tables.read_table(tmp_path / "table.xlsx")


@pytest.mark.parametrize("title", ["", "Calcium, by site\n"])
def test_the_header_is_found_without_any_name_we_know(tmp_path, title):
    table = read(tmp_path, title + ",a,b\n1,2,3\n2,age,\n3,4,5\n")
    assert list(table) == ["unnamed_1", "a", "b"]
    assert len(table) == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n,,\n", "is empty"),
        (b"fLaC\0\0\0\x22", "not a table"),
        ("speaker,Speaker \na,b\n", "2 columns named 'speaker'"),
        ("speaker,f0\na,1\nb,201,5\n", "row 3: 3 cells"),
        ("id,f0\na,1,5\nb,201,5\nc,3,5\n", "row 2: 3 cells"),
        ('speaker,text\na,"open\nb,x\n', "row 2: a quotation mark"),
        ("speaker f0 hnr\na 201.5 20\nb 18\nc 99 21\n", "row 3: 2 cells for 3 columns"),
        ("@relation r\n@attribute a real\n@data\n1\n2,3\n", "row 5: 2 values for 1 attributes"),
        ("1,2\n3,4\n", "numbers where the column names"),
    ],
)
def test_a_broken_file_names_the_cause(tmp_path, content, cause):
    with pytest.raises(TableError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        ("\t", ["1,234", "0,5"], [1.234, 0.5]),
        (";", ["1\xa0534,25", "2 000", "1'200"], [1534.25, 2000, 1200]),
        (";", ["1,234", "2,345"], [1.234, 2.345]),
        (";", ["1.234,5", "2.000"], [1234.5, 2000]),
        ("\t", ["1,234.5", "2,000"], [1234.5, 2000]),
        ("\t", ["NA", "", "#DIV/0!", "--undefined--", "inf", "1e3"], [math.nan] * 5 + [1000]),
    ],
)
def test_numbers_are_read_by_what_their_column_shows(tmp_path, separator, cells, expected):
    table = read(tmp_path, "".join(f"speaker{separator}{cell}\n" for cell in ["x", *cells]))
    assert list(tables.numbers(table, "x")) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("cell", "cause"), [("12o", "expected a number"), ("1,234", "which could")]
)
def test_a_bad_number_names_file_row_and_value(tmp_path, cell, cause):
    table = read(tmp_path, f"Title\n\nspeaker\tx\na\t1\nb\t{cell}\n")
    with pytest.raises(TableError, match=f"table.csv, row 5: x is '{cell}', {cause}"):
        tables.numbers(table, "x")


@pytest.mark.parametrize(("other", "cell"), [("0,5", "1.200"), ("0.5", "1,200")])
def test_a_mark_that_is_not_the_files_decimal_one_is_not_guessed(tmp_path, other, cell):
    table = read(tmp_path, f"speaker;x;words\na;{other};85\nb;1;{cell}\n")
    assert list(tables.numbers(table, "x")) == [0.5, 1]
    with pytest.raises(TableError, match=f"row 3: words is '{cell}', which could"):
        tables.numbers(table, "words")


@pytest.mark.parametrize("last", ["Max,,3", "SD,,3", "Sum,female,3", "Mean,f,3", "N,,3"])
def test_a_speaker_named_like_a_statistic_is_kept(tmp_path, last):
    table = read(tmp_path, f"speaker,sex,x\na,male,1\n{last}\nTotal,,4\n")
    assert list(table["x"]) == ["1", "3"]


def test_formulas_are_defused_and_numbers_are_not(tmp_path):
    frame = pd.DataFrame({"=a": ["=1+1", "@x", "-2.5", "-1+1"], "b": [-1.5, None, 0, 1], "c": True})
    tables.write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "'=a,b,c",
        "'=1+1,-1.5,true",
        "'@x,,true",
        "-2.5,0.0,true",
        "'-1+1,1.0,true",
    ]


@given(st.lists(st.text("ab1 ,;|\t\n\r\"'=+-@é語").map(str.strip), min_size=1, max_size=8))
def test_written_text_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    tables.write_table(pd.DataFrame({"speaker": "007", "note": texts}), path)
    assert list(tables.read_table(path)["note"]) == texts


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["201.5 Hz", "NA", "98hz"], [201.5, math.nan, 98], "Hz"),
        (["0,5 %", "1 200,5%"], [0.5, 1200.5], "%"),
        (["5 syllables/s", "6 per second", "1e1/s"], [5, 6, 10], "syllables/s"),
    ],
)
def test_a_unit_that_every_cell_has_is_read(tmp_path, cells, expected, unit):
    table = read(tmp_path, "".join(f"speaker;{cell}\n" for cell in ["x", *cells]))
    assert list(tables.numbers(table, "x")) == pytest.approx(expected, nan_ok=True)
    assert tables.unit_of(table, "x") == unit


@pytest.mark.parametrize(
    ("column", "cells", "cause"),
    [
        ("x", ["1 s", "2 s", "500 ms"], "row 4: x is '500 ms', but other cells are in s"),
        ("x", ["1", "2", "500 ms"], "row 4: x is '500 ms', but other cells have no unit"),
        ("x", ["500 ms"], "row 2: x is '500 ms', but its unit is s"),
        ("age", ["18 months"], "row 2: age is '18 months', expected a number"),
    ],
)
def test_units_are_never_mixed(tmp_path, column, cells, cause):
    table = read(tmp_path, "".join(f"speaker,{cell}\n" for cell in [column, *cells]))
    with pytest.raises(TableError, match=cause):
        tables.numbers(table, column, unit="s")


@pytest.mark.parametrize(
    "cells", [["1 s/word", "200 ms/word"], ["150 wpm", "220 syllables/min"], ["3 1/s", "3 dB/s"]]
)
def test_rates_of_different_things_are_not_mixed(cells):
    with pytest.raises(TableError, match="but other cells are in"):
        tables.numbers(pd.DataFrame({"x": cells}), "x")


def test_a_unit_does_not_hide_that_a_file_has_decimal_points(tmp_path):
    table = read(tmp_path, "speaker;x\na;980.5 Hz\nb;1,234 Hz\n")
    with pytest.raises(TableError, match="decimals or thousands"):
        tables.numbers(table, "x")


def test_a_workbook_s_percentages_and_zeros_are_read_as_shown(tmp_path):
    book = openpyxl.Workbook()
    cells = [(7, "000"), (0.00456, "0.0%"), (1, "0%"), (0.45, '0.00"%"'), (0.45, "0.0")]
    for column, (value, code) in enumerate(cells, 2):
        book.active.cell(3, column, f"c{column}")
        book.active.cell(5, column, value).number_format = code
    book.save(tmp_path / "a.xlsx")
    table = tables.read_table(tmp_path / "a.xlsx")
    assert list(table.loc[5]) == ["007", "0.456%", "100%", "0.45", "0.45"]


def test_every_type_of_column_is_written_as_it_reads():
    frame = pd.DataFrame(
        {
            "narrow": pd.Series([0.1, None], dtype="float32"),
            "count": pd.Series([None, 3], dtype="Int64"),
            "truth": pd.Series([True, None], dtype="boolean"),
            "mixed": [True, 1],
            "label": pd.Categorical(["=a", None]),
        }
    )
    assert tables.csv_bytes(frame).splitlines()[1:] == [b"0.1,,true,true,'=a", b",3,,1,"]
    assert tables.csv_bytes(frame[:0]) == b"narrow,count,truth,mixed,label\r\n"
    long = pd.DataFrame({"n": range(20_001)})  # more than is written at once
    assert tables.csv_bytes(long).split() == [b"n", *(b"%d" % n for n in range(20_001))]


def test_either_form_of_an_accent_is_one_category(tmp_path):
    table = read(tmp_path, "speaker,site\na,Orle\u0301ans\nb,orléans\n")
    assert list(tables.categories(table, "site")) == ["Orléans"] * 2


def test_bytes_of_no_known_encoding_are_refused_not_replaced(tmp_path, caplog):
    (tmp_path / "old.csv").write_bytes("speaker\nFrançois\nFranèois\n".encode("mac-roman"))
    with pytest.raises(TableError, match="unknown encoding"):
        tables.read_table(tmp_path / "old.csv")
    assert not caplog.records


@pytest.mark.parametrize(
    "cells",
    [
        ["01.03.2026", "02.04.2026 14:30"],
        ["1. 3. 2026", "02.04.26, 14:30:00"],
        ["2026-03-01", "2026-04-02T16:30:00.000+02:00"],
        ["2026/3/1", "02.04.2026 14:30"],
        ["1/3/2026", "2/4/26 14:30", "25/3/2026"],
        ["3/1/2026", "4/2/2026 2:30 PM", "3/25/2026"],
        ["1 Mar 2026", "April 2nd, 2026 14:30"],
        ["01-Mar-26", "Thu, 02 Apr 2026 14:30:00 GMT"],
    ],
)
def test_dates_are_read_in_their_usual_spellings(tmp_path, cells):
    table = read(tmp_path, "speaker;x;day\n" + "".join(f"a;1,234;{c}\n" for c in ["NA", *cells]))
    assert [tables.holds_dates(table, column) for column in table] == [False, False, True]
    expected = [pd.NaT, pd.Timestamp(2026, 3, 1), pd.Timestamp(2026, 4, 2, 14, 30)]
    assert list(tables.dates(table, "day"))[:3] == expected
    assert set(tables.numbers(table, "x")) == {1.234}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1/1/2026", "1/3/2026"], "row 1: day is '1/3/2026', which could have the day or"),
        (["25/3/2026", "3/25/2026"], "row 1: day is '3/25/2026', but '25/3/2026' has the day"),
        (["2026-03-01", "2026-02-30"], "row 1: day is '2026-02-30', expected a date"),
        (["2026-03-01", "12"], "row 1: day is '12', expected a date"),
    ],
)
def test_an_unclear_date_is_not_guessed(cells, cause):
    with pytest.raises(TableError, match=cause):
        tables.dates(pd.DataFrame({"day": cells}), "day")


def test_dates_are_told_from_figures_in_a_dataframe():
    days = pd.to_datetime(["2026-03-01", None])
    frame = pd.DataFrame({"day": days, "version": "1.2.10", "count": "1.234.567", "empty": ""})
    assert [column for column in frame if tables.holds_dates(frame, column)] == ["day"]
    assert list(tables.dates(frame, "day")) == list(days)


SCORES = "speaker,sex,x,y\na,f,1,10\nb,m,2,40\nc,f,6,25\n"


@pytest.mark.parametrize(
    "rows",
    [
        "Sum,,9,75",
        "Total,n=3,3,",
        "Mean (SD),all,3.0 (2.6),25 ± 15",
        "Min,,1,10\nMax,,6,",
        "N,,3,3\nSD,,2.65,15",
        "Mean,f,3.5,17.5\nMean,m,2,40",
        "\nAverage,,3.4,22",  # out of date, but set apart
        "Total,,9,30",
    ],
)
def test_a_summary_row_is_left_out_and_named(tmp_path, caplog, rows):
    assert list(read(tmp_path, f"{SCORES}{rows}\n")["speaker"]) == ["a", "b", "c"]
    assert "left out as a summary" in caplog.text


@pytest.mark.parametrize(
    ("rows", "is_doubtful"),
    [
        ("Sum,,4,30\nMax,,5,20", True),
        ("Max,,6,", True),  # one figure is the greatest by chance
        ("Mean,f,3,25\nMax,m,2,40", False),
    ],
)
def test_a_row_that_is_no_summary_is_kept(tmp_path, caplog, rows, is_doubtful):
    assert len(read(tmp_path, f"{SCORES}{rows}\n")) == 3 + len(rows.splitlines())
    assert ("is read as data" in caplog.text) == is_doubtful


def test_a_summary_is_told_by_its_first_word_unless_that_is_an_answer(tmp_path, caplog):
    assert len(read(tmp_path, "smokes,sex,x\nN,f,1\nY,m,5\nN,,2\n,NA,\n")) == 4
    assert not caplog.text
    assert len(read(tmp_path, ",speaker,x\n0,a,1\n1,b,5\n2,Mean,3\nSource: us,,\n")) == 3


def test_data_that_look_like_qualtrics_s_header_are_kept(tmp_path):
    assert len(read(tmp_path, "speaker,task,StartDate\na,Q1,soon\nb,Q1,soon\n")) == 2


QUALTRICS = [
    ["StartDate", "ResponseId", "Q1", "Q2"],
    ["Start Date", "Response ID", "Age", "Say it,\nthen rate it"],
    [f'{{"ImportId":"{name}"}}' for name in ("startDate", "_recordId", "QID1_TEXT", "QID2")],
    ["2026-03-01 10:00:00", "R_a", "34", "5"],
]


@pytest.mark.parametrize(
    ("header", "suffix"),
    [
        (QUALTRICS[:3], "csv"),
        (QUALTRICS[:3], "tsv"),
        (QUALTRICS[:2], "xlsx"),
        ([QUALTRICS[0], ["Startdatum", "Antwort-ID", "Age", "Wie oft?"]], "csv"),
        ([["V1", "V2", "Q1", "Q2"], ["StartDate", "ResponseID", "Age", "How often?"]], "csv"),
    ],
)
def test_qualtrics_s_extra_header_rows_are_no_data(tmp_path, header, suffix):
    path, rows = tmp_path / f"export.{suffix}", pd.DataFrame([*header, QUALTRICS[-1]])
    if suffix == "xlsx":
        rows.to_excel(path, header=False, index=False)
    else:
        options = {"sep": "\t", "encoding": "utf-16"} if suffix == "tsv" else {}
        rows.to_csv(path, header=False, index=False, **options)
    table = tables.read_table(path)
    assert [name.lower() for name in table] == ["startdate", "responseid", "age", "q2"]
    assert table.to_numpy().tolist() == QUALTRICS[-1:]


@pytest.mark.parametrize(
    "text",
    [
        # R's write.table, with its defaults and with tabs; then its print, whole and wrapped
        '"id" "age" "town" "x"\n"1" "p1" 34 "New York" 1.5\n"2" "p22" NA "Oslo" -20\n',
        "id\tage\ttown\tx\n1\tp1\t34\tNew York\t1.5\n2\tp22\tNA\tOslo\t-20\n",
        "   id age     town   x\n1  p1  34 New York 1.5\n2 p22  NA     Oslo -20\n",
        "   id age\n1  p1  34\n2 p22  NA\n      town   x\n1 New York 1.5\n2     Oslo -20\n",
        "id  age town     x\n--- --- -------- ---\np1  34  New York 1.5\np22     Oslo     -20\n",
        "# id  age  town  x\np1  34  New York  1.5\np22  ?  Oslo  -20\n",
    ],
)
def test_columns_set_apart_by_spaces_are_read(tmp_path, text):
    table = read(tmp_path, text)
    assert table[["id", "town", "x"]].to_numpy().tolist() == [
        ["p1", "New York", "1.5"],
        ["p22", "Oslo", "-20"],
    ]
    assert list(tables.labels(table, "age")) == ["34", ""]


@given(
    st.lists(
        st.tuples(
            st.integers(-9, 999), st.sampled_from(["Oslo", "New York"]), st.sampled_from("fm")
        ),
        min_size=2,
    ),
    st.permutations(["x", "town", "dx"]),
    st.booleans(),
)
@settings(max_examples=30)
def test_a_printed_dataframe_reads_back(tmp_path_factory, rows, order, has_index):
    frame = pd.DataFrame(rows, columns=["x", "town", "dx"], dtype=str)[order]
    frame.insert(0, "speaker", [f"s{n}" for n in frame.index])
    table = read(tmp_path_factory.getbasetemp(), frame.to_string(index=has_index))
    assert table[list(frame)].to_numpy().tolist() == frame.to_numpy().tolist()


def test_a_ragged_last_column_is_free_text(tmp_path):
    text = """ID  AGE  GENDER  ACCENTS  REGION COMMENTS
p1  23  F    English    North  Coast
p2  41  M    Welsh
p3      F    Irish    Cork (late, and hoarse)
s4  22       English    Kent
"""
    table = read(tmp_path, text)
    assert list(table) == ["ID", "age", "gender", "ACCENTS", "REGION", "COMMENTS"]
    assert table.to_numpy().tolist() == [
        ["p1", "23", "female", "English", "North Coast", ""],
        ["p2", "41", "male", "Welsh", "", ""],
        ["p3", "", "female", "Irish", "Cork", "late, and hoarse"],
        ["s4", "22", "", "English", "Kent", ""],
    ]


def test_one_column_of_names_is_not_split_at_its_spaces(tmp_path):
    assert list(read(tmp_path, "Speaker ID\nPD 1\nPD 2\n")["speaker"]) == ["PD 1", "PD 2"]


def test_arff_is_read_whatever_its_suffix(tmp_path):
    text = r"""% made by hand
@RELATION 'two, or three'

@attribute name string
@attribute frameTime numeric
@ATTRIBUTE 'mean F0' REAL  % in Hz
@attribute day date "yyyy-MM-dd HH:mm"
@attribute class {well, 'not well'}
@data
'O\'Neil, 5%',0,2.015e+02,"2026-03-01 10:00",'not well'
% a comment, between rows
b, 0, ?, ?, well, {2}
{0 c, 3 ?}
"""
    table = read(tmp_path, text)
    assert list(table) == ["name", "mean F0", "day", "class"]
    assert table.T.to_dict("list") == {
        10: ["O'Neil, 5%", "2.015e+02", "2026-03-01 10:00", "not well"],
        12: ["b", "", "", "well"],
        13: ["c", "0", "", "well"],
    }


def write_ods(path, rows):
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with ZipFile(path, "w") as parts:
        parts.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><table:table>{rows}</table:table>"
            "</office:document-content>",
        )


def ods_row(*cells, skip_columns=0):
    gap = f'<table:table-cell table:number-columns-repeated="{skip_columns}"/>'
    filled = (
        f'<table:table-cell office:value-type="{kind}" office:value="{value}" '
        f'office:date-value="{value}"><text:p>{shown}</text:p></table:table-cell>'
        for kind, value, shown in cells
    )
    return f"<table:table-row>{gap}{''.join(filled)}</table:table-row>"


def test_an_ods_file_is_read_as_shown_and_unrounded(tmp_path):
    cells = [("float", 7, "007"), ("percentage", 0.00456, "0,5 %"), ("float", 1234.56, "1.234,6")]
    cells += [("date", "2026-03-01", "01.03.26"), ("string", "", "a<text:s/>b")]
    write_ods(tmp_path / "a.ods", ods_row(*(("string", "", n) for n in "abcde")) + ods_row(*cells))
    table = tables.read_table(tmp_path / "a.ods")
    assert list(table.loc[2]) == ["007", "0.456%", "1234.56", "2026-03-01", "a b"]


@pytest.mark.parametrize("other_format", ["General", "0%"])  # which choose different readers
def test_a_workbook_s_dates_are_iso_dates(tmp_path, other_format):
    book = openpyxl.Workbook()
    book.active.append(["day", "time", "serial", "x"])
    book.active.append([datetime.date(2026, 3, 1), datetime.datetime(2026, 3, 1, 9, 30), 46082, 1])
    book.active["C2"].number_format = "dd.mm.yyyy"
    book.active["D2"].number_format = other_format
    book.save(tmp_path / "a.xlsx")
    table = tables.read_table(tmp_path / "a.xlsx")
    assert list(table.loc[2])[:3] == ["2026-03-01", "2026-03-01 09:30:00", "2026-03-01"]


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_stray_cell_costs_no_memory(tmp_path, suffix):
    path, row, column = tmp_path / f"a.{suffix}", 2000, 10_000
    if suffix == "xlsx":
        book = openpyxl.Workbook()
        for cell in [(1, 1, "speaker"), (2, 1, "a"), (3, 1, "b"), (row, column, "x")]:
            book.active.cell(*cell)
        book.save(path)
    else:
        top = "".join(ods_row(("string", "", text)) for text in ["speaker", "a", "b"])
        gap = f'<table:table-row table:number-rows-repeated="{row - 4}"/>'
        write_ods(path, top + gap + ods_row(("string", "", "x"), skip_columns=column - 1))
    tracemalloc.start()
    table = tables.read_table(path)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert table.T.to_dict("list") == {2: ["a", ""], 3: ["b", ""], row: ["", "x"]}
    assert peak_bytes < row * column


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_only_measurements_become_floats(tmp_path, separator, mark):
    values = [n + 0.25 for n in range(600)]
    written = [f"{value:.3f}".replace(".", mark) for value in values]
    columns = {
        "speaker": written,
        "code": written,  # The caller does not accept this name.
        "f0": ["", "NA", *written[2:]],
        "with_unit": [f"{cell} Hz" for cell in written],
        "with_slip": ["12o", *written[1:]],
        "stage": written[:4] * 150,
        "number": [f"{n:03}" for n in range(600)],
    }
    mean = {"speaker": "Mean", "f0": f"300{mark}75"}
    path = tmp_path / "table.csv"
    pd.concat([pd.DataFrame(columns), pd.DataFrame([mean])]).to_csv(
        path, sep=separator, index=False
    )

    table = tables.read_table(path, floats_in=lambda name: name != "code")

    assert list(table.index) == list(range(2, 602))
    assert table["f0"][:2].isna().all()
    assert table.pop("f0").tolist()[2:] == values[2:]
    assert table.to_dict("list") == {name: columns[name] for name in columns if name != "f0"}


def test_a_table_of_measurements_is_never_all_in_memory_as_text(tmp_path):
    cells = pd.DataFrame(np.random.default_rng(0).random((2500, 50))).add_prefix("f")
    cells.to_csv(path := tmp_path / "table.csv", index=False, float_format="%.4f")
    tracemalloc.start()
    tables.read_table(path, floats_in=bool)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cells.size * sys.getsizeof("0.1234")


@given(st.lists(st.tuples(st.floats(allow_nan=False).filter(bool), st.text('a", \r\né'))))
@settings(max_examples=40)
def test_a_table_in_parts_is_written_as_the_csv_module_writes_it(rows):
    frame, expected = pd.DataFrame(rows, columns=["x", "a,b"]), io.StringIO()
    csv.writer(expected).writerows([frame.columns, *rows])
    assert tables.csv_bytes(iter([frame[:2], frame[2:]])) == expected.getvalue().encode()


def test_a_label_with_an_underscore_is_no_number_and_none_is_missing():
    table = pd.DataFrame({"code": ["12_e3", "4_e1", "7"], "done": [True, None, False]})
    with pytest.raises(TableError, match="code is '12_e3', expected a number"):
        tables.numbers(table, "code")
    assert list(tables.numbers(table, "done").fillna(-1)) == [1, -1, 0]


def test_a_workbook_s_errors_are_read_as_a_text_file_has_them(tmp_path):
    book = openpyxl.Workbook()
    for row in (["speaker", "x"], ["a", "#REF!"], ["b", "#N/A"], ["c", 2]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    table = tables.read_table(tmp_path / "a.xlsx")
    assert list(table["x"]) == ["#REF!", "#N/A", "2"]  # As a time or a limit, these are refused.
    assert list(tables.numbers(table, "x").isna()) == [True, True, False]
