"""The API gives what the library gives."""

import csv
import io
import shutil
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.served import Client
from lobule import classify, cluster
from lobule.cases.details import as_label
from lobule.cases.store.kept_tables import KeptTables
from lobule.clinical import calculate
from lobule.core.errors import InputError, describe
from lobule.cytology.calls import Call
from lobule.cytology.columns.wisconsin import WBC
from lobule.web.examples import EXAMPLE_SCORES

ROWS = [[f"={n}+1", *[1 + n % 10] * 8, 11 if n == 3 else 1] for n in range(30)]
TABLE = "\n".join(",".join(map(str, row)) for row in (["id", *WBC.features], *ROWS)).encode()


def plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def as_calls(cases):
    return msgspec.convert(cases, list[Call])


score = st.integers(1, 10)
odd_score = st.sampled_from([None, 0, 11, 2.5, -1, 1e300, "7", "?", "x", True])


@given(
    st.fixed_dictionaries(dict.fromkeys(WBC.features, score)),
    st.dictionaries(st.sampled_from(WBC.features), odd_score, max_size=2),
)
def test_one_case_is_classified_as_in_a_table(served, sound, odd):
    scores = sound | odd
    reply = Client(served.address).send("POST", "/classify", scores)
    try:
        assert reply.json() == plain(classify(scores)[0])
    except InputError as error:
        assert (reply.status, reply.json()["detail"]) == (422, describe(error, as_label))


def test_a_table_is_paged_filtered_downloaded_and_clustered(api):
    expected = classify(TABLE)
    assert as_calls(api.ok("POST", "/classify/table", TABLE)["cases"]) == list(expected)
    assert api.ok("GET", "/tables") == []
    path = f"/tables/{api.ok('POST', '/tables', TABLE, name='fna.csv')['id']}"
    assert api.ok("GET", f"{path}/calls", offset=25)["calls"] == plain(list(expected)[25:])
    [refused] = api.ok("GET", f"{path}/calls", decision="cannot_assess")["calls"]
    assert "mitoses is 11" in refused["reason"]
    rows = list(csv.reader(io.StringIO(api.ok("GET", f"{path}/calls/export").decode())))
    assert (len(rows), rows[1][0]) == (31, "'=0+1")
    only = api.ok("GET", f"{path}/calls/export", format="json", decision="cannot_assess")
    assert as_calls(only["cases"]) == as_calls([refused])
    assert api.ok("GET", f"{path}/clusters", clusters=3)["sizes"] == [
        *cluster(TABLE, "fuzzy", 3).sizes
    ]


def test_a_file_that_is_no_table_is_not_kept(api, lab):
    assert api.send("POST", "/tables", b"", name="empty.csv").status == 422
    assert list((lab / "store").glob("*-tables/*")) == []
    assert api.send("GET", "/tables/..").status == 404


@pytest.mark.parametrize(("version", "rows"), [(1, 60), (2, 3), (3, 3), (4, 3)])
def test_a_kept_table_of_each_format_opens(tmp_path, version, rows):
    stored = Path(__file__).parents[1] / "stored" / f"kept-tables-{version}"
    shutil.copytree(stored, tmp_path / "tables")
    tables = KeptTables(tmp_path / "tables")
    [table] = tables.list()
    assert (table.name, table.rows) == ("Made-up aspirates.csv", rows)
    assert table.accept_error == (0.05 if version >= 4 else None)
    assert tables.read(table.id).feature_names == WBC.features
    record = tmp_path / "tables" / table.id / "table.json"
    record.write_text(record.read_text().replace('"format_version":', '"format_version":9'))
    with pytest.raises(InputError, match="newer Lobule"):
        tables.get(table.id)


def test_calculators(api):
    facts = {"age": 57, "size_mm": "2,4 cm", "nodes": 1, "grade": 2, "er": "positive"}
    result = api.ok("POST", "/calculators/predict", facts | {"version": "2.2"})
    assert result == plain(calculate("predict", "2.2", **facts))
    reply = api.send("POST", "/calculators/predict", facts | {"age": 5})
    assert (reply.status, reply.json()["field"]) == (422, "age")


def test_failures_are_worded_with_labels_and_carry_a_code(api):
    def failure(*request, **query):
        return api.send(*request, **query).json()

    assert failure("POST", "/calculators/npi", {"nodes": 1, "grade": 2}) == {
        "detail": "the calculation needs Invasive tumour size",
        "field": "size_mm",
        "code": "missing",
    }
    assert failure("GET", "/cases", limit="many")["detail"] == "Limit must be a whole number"
    assert "a--b.csv" in failure("POST", "/tables", b"", name="a--b.csv")["detail"]


def test_a_case_from_intake_to_report(api):
    added = api.ok("POST", "/cases", {"name": "Zoë Example", "age": 61})
    path = f"/cases/{added['case']['id']}"
    api.ok("PATCH", path, {"age": 62}, revision=added["revision"])
    refused = api.send("PATCH", path, {"age": "63 y", "notes": "x"}, revision=added["revision"])
    assert (refused.status, refused.json()["revision"]) == (409, 2)
    assert "changed Age to '62 years' (yours: '63 years')" in refused.json()["detail"]
    blank = api.send("POST", f"{path}/attachments/scores", dict.fromkeys(EXAMPLE_SCORES))
    assert (blank.status, blank.json()["code"]) == (422, "no_scores")
    api.ok("POST", f"{path}/attachments/scores", EXAMPLE_SCORES)
    assert api.send("POST", f"{path}/attachments", TABLE, name="all.csv").status == 422
    api.ok("POST", f"{path}/attachments", TABLE, name="all.csv", row="=9+1")
    api.analyse(added["case"]["id"])
    [summary] = api.ok("GET", "/cases", search="zoe")["cases"]
    assert (summary["age"], summary["attachments"]) == ("62", 2)
    assert summary["outcome"] != "not_assessed"
    assert api.ok("GET", f"{path}/history")[-2]["edits"] == {"Age": ["61 years", "62 years"]}
    assert api.ok("GET", f"{path}/report").startswith(b"%PDF")
    assert "Zoë".encode() in api.ok("GET", f"{path}/report", format="html")
    assert b"Example" not in api.ok("GET", f"{path}/report", format="html", anonymous=True)
    assert len(api.ok("DELETE", f"{path}/attachments/1")["case"]["attachments"]) == 1
