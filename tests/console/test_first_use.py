import re

from playwright.sync_api import expect
from serving import PASSWORD, Server

from console.browsing import PEOPLE, Person, as_csv


def test_from_an_empty_workspace_to_a_files_findings(browser, tmp_path):
    server = Server(tmp_path)
    server.url = server.url.replace("https", "http")
    with server.running("--workers", 1):
        link, ada = re.search(r"http\S+key=\S+", server.log.read_text())[0], Person(browser, server.url)
        ada.open("/")
        ada.sees("open the link that assay serve printed")
        ada.finds_it_usable()
        assert ada.open(link[:-1]) == 404

        ada.open(link)
        ada.fill({"Name": "ada", "Password": PASSWORD, "Repeat it": "another one"}, "Make the admin")
        ada.sees("passwords differ")
        expect(ada.field("Name")).to_have_value("ada")
        ada.finds_it_usable()
        ada.fill({"Password": PASSWORD, "Repeat it": PASSWORD}, "Make the admin")
        for section, advice in [("Sources", "Add a source"), ("Runs", "Nothing has run"), ("Jobs", "New job")]:
            ada.follow(section)
            ada.sees(advice, ".empty")
        ada.follow("Overview")
        ada.sees("up to 1,024 MB")
        ada.finds_it_usable()

        ada.drop("nothing.csv", "")
        ada.sees("That file is empty.")
        ada.drop("people.csv", as_csv(PEOPLE))
        expect(ada.figure("Rows")).to_have_text("2,000")
        ada.sees("Stray spaces 2 cells", ".findings")
        expect(ada.page.locator(".column .name")).to_have_text(list(PEOPLE[0]))

        ada.press("Delete")
        ada.sees("Drop a file here")
        assert [each for each in (tmp_path / "home-uploads").rglob("*") if each.is_file()] == []
        assert ada.open(link) == 404
        ada.leave()
