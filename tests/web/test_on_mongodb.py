"""The workbench with a real MongoDB as its store."""

import zipfile

from playwright.sync_api import expect

from benchmarks.served import Client, serving
from lobule import open_cases
from lobule.core.spreadsheet import csv_text
from lobule.cytology.columns.wisconsin import WBC
from tests.web.page_kit import downloaded, drop, follow, press


def test_cases_and_kept_tables_outlast_the_server(
    visit, options, mongo_address, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))  # where such a store keeps its tables
    options = (*options, "--store", mongo_address)
    with serving(*options) as first:
        api, page = Client(first.address), visit("/cases/new", server=first)
        page.get_by_label("Name").fill("Zoë Quixote")
        press(page, "Add the case")
        press(page, "Enter cytology scores")
        expect(page.get_by_role("radiogroup")).to_have_count(9)
        page.keyboard.type("878550762\n")
        expect(page.locator(".attachment")).to_contain_text("malignant")
        case = page.url.rpartition("/")[2]
        follow(page, "Details")
        page.get_by_label("Notes").fill("Mine")
        api.ok("PATCH", f"/cases/{case}", {"notes": "Theirs"})
        press(page, "Save")
        press(page, "Save mine over it")
        expect(page).to_have_url(f"/cases/{case}")

        rows = [[f"A{n}", *[1 + n] * 9] for n in range(3)]
        content = csv_text(["id", *"abcdefghi"], rows).encode()
        page.goto("/cytology/tables")
        drop(page, "letters.csv", content)
        page.get_by_label("Columns", exact=True).fill(",".join(["id", *WBC.features]))
        press(page, "Try again")
        expect(page.locator("tbody tr")).to_have_count(3)
        page.close()
        first.stop()

    with open_cases(mongo_address) as cases:
        assert cases.get(case).details["notes"] == "Mine"
        cases.export(tmp_path / "all.zip")
    assert (
        sum(
            name.endswith("table.json") for name in zipfile.ZipFile(tmp_path / "all.zip").namelist()
        )
        == 1
    )
    with open_cases(tmp_path / "other.db") as other:
        [table] = other.import_(tmp_path / "all.zip").tables
        assert other.tables.read(table).feature_names == WBC.features

    with serving(*options) as second:
        page = visit("/cytology/tables", server=second)
        follow(page, "letters.csv")
        expect(page.locator("tbody tr")).to_have_count(3)
        press(page, "Delete the table")
        press(page, "Delete")
        expect(page.locator(".dropzone")).to_be_visible()
        follow(page, "Cases")
        page.get_by_label("Search").fill("zoe mine")
        follow(page, "Zoë Quixote")
        assert downloaded(page, "PDF report").path().read_bytes().startswith(b"%PDF")
        press(page, "Delete the case")
        press(page, "Delete")
        expect(page.locator("main")).to_contain_text("No cases yet")
        page.close()
    assert not list(tmp_path.glob("lobule/**/content"))
