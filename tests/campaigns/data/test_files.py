"""A file as people really save it reads like a clean one; a bad one is refused and changes nothing."""

import gzip
import io
import os
import sys
import unicodedata
import zipfile
from xml.sax.saxutils import escape

import duckdb
import pytest

from plait.campaigns.data import DataError, ImportOptions, open_workspace
from plait.campaigns.data.reading import cells, files
from tests.campaigns.data.samples import EXPORTS, PLAIN, sums, totals, warned

CLEAN = (5, 220000, 2000, 2500, None)
BY_CAMPAIGN = {"Spring Café": 2200, "Total Wine": 300}


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(**sheets):
    """The smallest XLSX file with these rows."""

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    relation = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(
        f'<Relationship Id="{name}" Type="{relation}/worksheet" Target="worksheets/{name}.xml"/>'
        for name in sheets
    )
    titles = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    parts = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": f'<Relationships><Relationship Id="w" Type="{relation}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{relation}"><sheets>{titles}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
    }
    for name, rows in sheets.items():
        body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        parts[f"xl/worksheets/{name}.xml"] = f"<worksheet><sheetData>{body}</sheetData></worksheet>"
    return zipped(parts)


SAVED_AS = {
    "utf-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": PLAIN.encode("utf-16-le"),
    "windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "bare carriage returns": PLAIN.replace("\n", "\r"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 3),
    "semicolons and decimal commas": "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
    "titles and empty rows": "Spring report\n\n" + PLAIN.replace("\n", "\n\n,,,\n", 2),
    "spaces": PLAIN.replace(",", " , "),
    "spaces before a quote": PLAIN.replace("Total Wine", '   "Total Wine"'),
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "units row": PLAIN.replace("\n", "\n,,EUR,,,EUR,count,count\n", 1),
    "one name decomposed": PLAIN.replace("Café", unicodedata.normalize("NFD", "Café"), 1),
    "a line break in a name": PLAIN.replace("Spring Café", '"Spring\nCafé"', 1),
    "zip": zipped({"a/report.csv": PLAIN, "__MACOSX/._report.csv": "\0\5"}),
    "gzip": gzip.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("as_a_big_file", [False, True])
@pytest.mark.parametrize("form", SAVED_AS)
def test_reads_like_the_clean_file(workspace, load, monkeypatch, form, as_a_big_file):
    if as_a_big_file:
        monkeypatch.setattr(cells, "DIRECT_READ_BYTES", 0)
    assert totals(load(SAVED_AS[form])) == CLEAN
    assert sums(workspace, "campaign") == BY_CAMPAIGN


def test_padded_quotes_late_in_a_big_file_change_no_name(workspace, load, monkeypatch):
    monkeypatch.setattr(cells, "DIRECT_READ_BYTES", 0)
    load("Cost,Campaign\n" + "1,Shoes\n" * 400 + '1,   "Shoes"\n')
    assert sums(workspace, "campaign") == {"Shoes": 401}


def test_a_big_report_with_a_title_and_a_footer_needs_no_tidying(workspace, monkeypatch):
    monkeypatch.setattr(cells, "DIRECT_READ_BYTES", 0)
    monkeypatch.delattr(cells, "read_tidied")
    imported = workspace.import_files([EXPORTS / "cm360.csv", EXPORTS / "dv360.csv"])
    assert [each.reconciled for each in imported] == [True, True]


def test_parquet_keeps_its_types(workspace, tmp_path):
    path = tmp_path / "it's [1].parquet"
    duckdb.sql(
        "SELECT TIMESTAMP '2025-04-01 10:30' AS date, 77.0::DOUBLE AS campaign_id, 1.234 AS spend, "
        "'1,200' AS impressions, 'nan'::DOUBLE AS clicks"
    ).write_parquet(str(path))
    (imported,) = workspace.import_files([path])
    assert (imported.impressions, imported.clicks, str(imported.last_date)) == (1200, None, "2025-04-01")
    assert sums(workspace, "campaign") == {"77": 1.234}


def test_a_parquet_time_with_a_zone_says_whose_day_it_is_given(workspace, tmp_path):
    path = tmp_path / "report.parquet"
    duckdb.sql("SELECT TIMESTAMPTZ '2025-04-02 00:00:00+05:30' AS date, 1 AS spend").write_parquet(str(path))
    (imported,) = workspace.import_files([path])
    assert str(imported.last_date) == "2025-04-01"
    assert warned(imported, "'date' are given their day in UTC")


@pytest.mark.parametrize("name", [b"relat\xf3rio", b"a\\b[1]"] if sys.platform == "linux" else [b"b[1]"])
def test_a_file_is_read_whatever_it_is_called(workspace, tmp_path, name):
    duckdb.sql("SELECT 'A' AS campaign, 5 AS spend").write_parquet(str(tmp_path / "made"))
    workspace.import_files([(tmp_path / "made").rename(tmp_path / os.fsdecode(name))])
    assert [(each.file, each.spend) for each in workspace.imports()] == [(name.decode(errors="replace"), 5)]


def test_duckdb_never_fetches_an_extension_or_spills_into_the_working_folder(tmp_path, monkeypatch):
    duckdb.sql("SELECT 'A' AS campaign, 5 AS spend").write_parquet(str(tmp_path / "report.parquet"))
    connect, settings = duckdb.connect, set()

    def watched(**arguments):
        connection = connect(**arguments)
        asked = "SELECT current_setting('autoinstall_known_extensions'), current_setting('temp_directory')"
        installs, spills_to = connection.execute(asked).fetchone()
        settings.add((installs, not spills_to or spills_to.startswith(str(tmp_path))))
        return connection

    monkeypatch.setattr(duckdb, "connect", watched)
    open_workspace(tmp_path).import_files([tmp_path / "report.parquet"])
    assert settings == {(False, True)}


def test_a_workbook_is_searched_for_its_data(load):
    rows = [["Datum", "Kampagne", "Kosten"], [45748, "A", 1.234], [45749, "A", 2]]
    imported = load(workbook(Notes=[["Read me"]], Data=rows, Again=rows), "book.xlsx")
    assert (imported.file, imported.spend, str(imported.first_date)) == ("book.xlsx", 3.23, "2025-04-01")


def test_each_sheet_with_other_data_is_imported(workspace, tmp_path):
    path = tmp_path / "book.xlsx"
    path.write_bytes(
        workbook(Jan=[["Date", "Cost"], ["2025-01-01", 1]], Feb=[["Date", "Cost"], ["2025-02-01", 2]])
    )
    assert [each.spend for each in workspace.import_files([path], ImportOptions(sheet="feb"))] == [2]
    assert [each.file for each in workspace.import_files([path])] == ["book.xlsx [Jan]", "book.xlsx [Feb]"]
    assert sums(workspace) == 3


def test_an_archive_says_what_it_passed_over(load):
    imported = load(zipped({"report.csv": PLAIN, "readme.txt": "Hello"}), "all.zip")
    assert imported.file == "all.zip/report.csv"
    assert warned(imported, "Passed over: all.zip/readme.txt")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"%PDF-1.7", "is a PDF document, not a table"),
        (b"PK\x03\x04broken", "cannot be opened as a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "is a picture"),
        (b"GIF89a" + bytes(40), "is a picture"),
        (zipped({"[Content_Types].xml": "<x/>", "word/document.xml": "<x/>"}), "is a Word document"),
        (b"PAR1broken", "damaged Parquet"),
        (gzip.compress(PLAIN.encode())[:-20], "cannot be unpacked"),
        ("Name,Outlay\nA,5\n", "'Name', 'Outlay'.*--map spend=COLUMN"),
        ("Campaign,Spend,Cost\nA,5,6\n", "both 'Spend' and 'Cost'.*--map"),
        (PLAIN.replace("399.25", "about 400"), "row 4, column 'Spend': 'about 400' is not a number"),
        (PLAIN.replace("5000", "5k"), "row 5, column 'Budget': '5k' is not a number"),
        (PLAIN.replace("2025-04-11", "2025-04-31"), "row 2, column 'Date': '2025-04-31' is not a date"),
        (PLAIN.replace("2025-04-11", ""), "row 2, column 'Date': there are figures but no date"),
        (PLAIN.replace("2025-04-30", "2025-03-30"), "row 2, column 'End Date'.*before the start"),
        (PLAIN.replace("1400.50", "1,400.50"), "row 2 has more cells than the header"),
        (PLAIN.replace("Spring", '"Spring', 1), "row 2 opens a quote"),
        pytest.param(
            "Campaign,Spend" + ",Note" * 21 + "\nA,5" + ("," + "x" * 100_000) * 21,
            "row 2 is over 400,000 characters long",
            id="a line too long for DuckDB",
        ),
        ("Campaign,Spend\nA,$5\nB,€6\n", "mixes \\$ and €"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_imported(workspace, tmp_path, content, message):
    bad = tmp_path / "bad.csv"
    bad.write_bytes(content.encode() if isinstance(content, str) else content)
    (good := tmp_path / "good.csv").write_text("Campaign,Spend\nA,5\n")
    with pytest.raises(DataError, match=f"^bad.csv.*{message}"):
        workspace.import_files([good, bad])
    assert workspace.imports() == []
    assert list(workspace.folder.iterdir()) == []


def test_a_missing_file_is_named(workspace, tmp_path):
    with pytest.raises(DataError, match=r"nothing\.csv does not exist"):
        workspace.import_files([tmp_path / "nothing.csv"])


@pytest.mark.parametrize("form", ["zip", "gzip"])
def test_an_archive_past_the_limit_is_refused(load, monkeypatch, form):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(DataError, match="unpacks to more than"):
        load(SAVED_AS[form])


def test_map_settles_columns(load):
    imported = load(
        "Name,Outlay,Cost,Clicks\nA,5,6,7\n", columns={"spend": "outlay", "campaign": "#1", "clicks": ""}
    )
    assert (imported.columns, imported.spend) == ({"campaign": "Name", "spend": "Outlay"}, 5)
    with pytest.raises(DataError, match="no column 'Fee'"):
        load(PLAIN, columns={"spend": "Fee"})
    with pytest.raises(DataError, match="no field 'money'"):
        load(PLAIN, columns={"money": "Spend"})


def test_a_figure_that_the_file_does_not_know_is_reported(load):
    imported = load(PLAIN.replace("399.25", "#DIV/0!"))
    assert imported.spend == 2100.75
    assert warned(imported, "row 4, column 'Spend', '#DIV/0!'")


def test_names_and_paths_stay_text(tmp_path):
    name = "x'); DROP TABLE cells; -- $1 ? \\ é"
    path = tmp_path / "a'b*.csv"
    path.write_text(f"Campaign,Cost\n{name},5\nOther,1\n", encoding="utf-8")
    workspace = open_workspace(tmp_path / "o'home [1]" / "day=1")
    workspace.import_files([path], ImportOptions(advertiser=name))
    assert sums(workspace, "advertiser", where={"campaign": [name]}) == {name: 5}


def test_progress_ends_at_one(workspace):
    seen = []
    workspace.import_files([EXPORTS / "plain.csv"], progress=lambda *step: seen.append(step))
    assert seen[-1] == ("plain.csv", 1.0)
    assert seen == sorted(seen)


@pytest.mark.parametrize(
    ("encoding", "text", "name"),
    [
        ("cp932", "キャンペーン,費用,表示回数\n春のセール,120,5000\n", "春のセール"),
        ("gb18030", "推广系列名称,消耗,展示次数\n春季促销,120,5000\n", "春季促销"),
    ],
)
def test_what_excel_saves_in_east_asia_is_read(workspace, load, encoding, text, name):
    load(text.encode(encoding))
    assert sums(workspace, "campaign") == {name: 120}
