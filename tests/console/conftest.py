import pytest
from chromium import running_chromium
from serving import shared_server, wait_for

from console.browsing import PEOPLE, Person, as_csv


@pytest.fixture(scope="package")
def browser():
    with running_chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """Its table `people.csv` has been analysed. Tests that change something make their own."""
    with shared_server(tmp_path_factory.mktemp("console")) as server:
        (server.files / "people.csv").write_text(as_csv(PEOPLE), encoding="utf-8")
        client = server.client()
        (run,) = client.analyse_tables("files", ["people.csv"])
        wait_for(lambda: client.get_run(run.id).ended)
        yield server


@pytest.fixture
def arrive(browser, server):
    """Gives a person who has signed in. An admin has the light look, and everyone else the dark one."""
    people = []

    def person(name, **options):
        people.append(
            person := Person(browser, server.url, color_scheme="light" if name == "admin" else "dark", **options)
        )
        person.open("/")
        person.sign_in(name)
        person.sees("Overview", "h1")
        return person

    yield person
    for each in people:
        each.leave()


@pytest.fixture
def admin(arrive):
    return arrive("admin")


@pytest.fixture
def viewer(arrive):
    return arrive("viewer")
