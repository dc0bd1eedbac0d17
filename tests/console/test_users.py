from playwright.sync_api import expect
from serving import PASSWORD


def test_a_user_is_added_changed_and_removed(admin, arrive, server):
    admin.follow("Users")
    admin.field("Role").select_option("operator")
    admin.fill({"Name": "Åsa B", "Password": "short"}, "Add the user")
    admin.sees("at least 8 characters", ".problem")
    expect(admin.field("Role")).to_have_value("operator")
    admin.finds_it_usable()
    admin.fill({"Password": PASSWORD}, "Add the user")
    admin.follow("Åsa B")
    admin.field("Role").select_option("viewer")
    admin.press("Change the role")

    here, elsewhere = arrive("Åsa B"), arrive("Åsa B")
    expect(here.page.locator(".top nav a")).not_to_contain_text(["Users"])
    assert here.open("/users") == 403
    here.finds_it_usable()
    here.follow("Åsa B")
    here.fill({"Label of a new token": "dashboard"}, "Make a token")
    bearer = {"user": None, "headers": {"Authorization": f"Bearer {here.page.locator('.secret').inner_text()}"}}
    assert server.request("GET", "/api/tables", **bearer).status_code == 200
    here.finds_it_usable()
    here.page.reload()
    here.sees("a token with that label already", ".problem")
    admin.follow("Users")
    admin.press("Revoke dashboard")
    admin.sees("Revoked")
    assert server.request("GET", "/api/tables", **bearer).status_code == 401

    new = {"New password": "quite another", "Repeat it": "quite another"}
    here.fill({"Current password": "a guess", **new}, "Change the password")
    here.sees("is wrong", ".problem")
    here.fill({"Current password": PASSWORD, **new}, "Change the password")
    here.sees("Changed.")
    elsewhere.follow("Runs")
    elsewhere.sign_in("Åsa B", "quite another")
    elsewhere.sees("Runs", "h1")
    elsewhere.press("Sign out")
    elsewhere.sees("Sign in", "h1")

    admin.press("Remove the user")
    admin.sees("Removed Åsa B")
    here.follow("Runs")
    here.sees("Sign in", "h1")
    admin.follow("Audit log")
    admin.sees("Remove user Åsa B")
