from playwright.sync_api import expect
from serving import wait_for

GOOD = '[{"a": 1}, {"a": 2}, {"a": 3}]'


def test_a_version_that_cannot_be_read_loses_nothing(admin, server):
    admin.drop("kept.json", GOOD)
    expect(admin.figure("Rows")).to_have_text("3")
    for _ in range(2):
        with admin.page.expect_navigation():
            admin.drop("other.json", '[{"a": 1')
        admin.sees("What follows is from an earlier analysis.", "#analysis .problem")
    admin.finds_it_usable()
    admin.follow("Tables")
    admin.page.locator(".notice").get_by_role("link", name="kept.json").click()
    admin.follow("restore an earlier one")
    admin.finds_it_usable()
    admin.press("Delete version 2")
    admin.sees("Deleted version 2")
    admin.follow("Profile")
    admin.press("Restore the version before")
    admin.sees("Restored version 1")
    assert ((folder := server.root / "home-uploads") / "kept.json").read_text() == GOOD

    admin.follow("Jobs", "New job")
    steps = "{use: read, source: files/people.csv}, {use: write, to: uploads/kept.json}"
    admin.fill({"Job definition": f"steps: [{steps}]"})
    admin.sees("Each run replaces kept.json")
    server.client().remove_upload("kept.json")
    assert list(folder.rglob("kept*")) == []
    admin.follow("Audit log")
    expect(admin.page.locator(".changes strong")).to_contain_text(["Delete", "Restore", "Delete", "Replace", "Upload"])


def test_several_files_are_uploaded_under_their_names(admin, server):
    names = ['one "a".csv', "two.csv"]
    files = [{"name": name, "mimeType": "text/csv", "buffer": b"a\n1\n"} for name in names]
    admin.page.wait_for_load_state()
    admin.page.locator("input[type=file]").set_input_files(files)
    for name in names:
        admin.sees(f"Analyse uploads.{name}", "#runs")


def test_a_refused_file_does_not_stop_those_after_it(admin, server):
    files = {"before.csv": b"a\n1\n", "nothing.csv": b"", "after.csv": b"a\n2\n"}
    admin.page.wait_for_load_state()
    admin.page.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "text/csv", "buffer": data} for name, data in files.items()]
    )
    admin.sees("nothing.csv: That file is empty. 2 of the 3 files were uploaded.", ".upload .problem")
    assert (server.root / "home-uploads" / "after.csv").read_bytes() == files["after.csv"]


def test_the_end_of_a_run_does_not_cut_off_the_way_to_another_page(admin, server):
    """The link's answer is held back until the page has learnt that its work is done."""
    page, polls, links, logged = admin.page, [], [], []
    admin.open("/table?source=files&table=people.csv")
    page.route("**/table?*", lambda route: polls.append(route))
    page.route("**/sources", lambda route: links.append(route))
    page.on("console", lambda line: logged.append(line.text))
    page.evaluate("""() => {
        performance.now = () => 0;  // so the page's patience with the link never runs out
        const { parseFromString } = DOMParser.prototype;
        DOMParser.prototype.parseFromString = function (...given) {
            setTimeout(() => console.log("learnt"));  // it runs once the page has acted on the answer
            return parseFromString.apply(this, given);
        };
        document.querySelector("#analysis").innerHTML = "<p data-busy=page>";
    }""")
    page.add_script_tag(url=page.locator("script[src*='live.js']").get_attribute("src"))

    def is_so(condition):
        return wait_for(lambda: page.context.cookies() and condition())  # a call lets the routes' handlers run

    is_so(lambda: polls)
    page.evaluate("setTimeout(() => document.querySelector('.top a[href=\"/sources\"]').click())")
    is_so(lambda: links)
    polls[0].continue_()
    is_so(lambda: "learnt" in logged)
    links[0].continue_()
    admin.sees("Sources", "h1")
