from playwright.sync_api import expect


def test_a_sources_check_is_scheduled_paused_and_resumed(admin, server):
    def stored():
        return [(each.patterns, each.paused) for each in server.client().list_schedules() if each.job == "source:files"]

    admin.follow("Schedules", "Schedule a check")
    admin.field("What to check").select_option("source:files")
    admin.fill({"Tables of the source": "people*", "Cron line": "@yearly"})
    expect(admin.page.locator(".firing")).to_have_count(5)
    admin.press("Save the schedule")
    admin.press("Pause source:files")
    admin.sees("Paused source:files.")
    assert stored() == [(["people*"], True)]
    admin.finds_it_usable()

    admin.follow("Check files: people*")
    admin.sees("None, while it is paused.", "#firings")
    admin.follow("Schedules")
    admin.press("Resume source:files")
    admin.sees("Resumed source:files.")
    assert stored() == [(["people*"], False)]
    admin.follow("Check files: people*")
    expect(admin.field("Tables of the source")).to_have_value("people*")
    admin.press("Remove the schedule")
    admin.sees("Removed the schedule.")
    assert stored() == []
