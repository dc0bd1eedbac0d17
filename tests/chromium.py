"""Real Chromium, without the parts that no test looks at."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright
from servers import missing

# For each window, Chromium would draw the address bar's menus and start a spare process. For each page, a new frame.
_COSTLY = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,RenderDocument"
# The list replaces Playwright's own. Of that, these would hold clicks back or reach for the network.
_DISTURBING = (
    "PaintHolding,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,"
    "HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,"
    "AimEnabled,PreconnectToSearch"
)


@contextlib.contextmanager
def running_chromium():
    program = shutil.which("chromium") or missing("chromium")
    options = [f"--disable-features={_COSTLY},{_DISTURBING}", "--disable-gpu", "--disable-software-rasterizer"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=options)
