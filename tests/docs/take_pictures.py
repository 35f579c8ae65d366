"""Take the pictures of the README and the tutorials anew, from simulated speakers only.

    python -m tests.docs.take_pictures [study] [task] [norms]

It follows the tutorials in a temporary folder, and needs Chromium. Look at each picture afterwards.
"""

import io
import sys
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

from speechnorms.collector.serving.server import Server
from speechnorms.collector.study import create_study
from tests.collector.browser.person import MICROPHONE_HZ, Chromium
from tests.collector.helpers import performance, say
from tests.docs.pages import ROOT
from tests.docs.test_tutorials import STUDY, add_the_task, make_norms_and_score

LAPTOP = {"width": 860, "height": 900}
GAP_PX = 16


def save(name, *screenshots):
    """Set the screenshots side by side. A palette keeps the file small."""
    images = [Image.open(io.BytesIO(each)).convert("RGB") for each in screenshots]
    step = images[0].width + GAP_PX
    joined = Image.new("RGB", (step * len(images) - GAP_PX, images[0].height), "#777777")
    for n, image in enumerate(images):
        joined.paste(image, (n * step, 0))
    small = joined.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    small.save(ROOT / "docs/pictures" / name, optimize=True)


def between(page, first, last):
    """Take the page's whole width, from the top of one element to the bottom of another."""
    page.evaluate("scrollTo(0, 0)")
    top, end = first.bounding_box()["y"], last.bounding_box()
    clip = {"x": 0, "y": max(0, top - 8), "height": end["y"] + end["height"] + 12 - top}
    return page.screenshot(full_page=True, clip={**clip, "width": page.viewport_size["width"]})


def of_the_study(chromium):
    create_study(STUDY, template="quick")
    vowel, *others = add_the_task().tasks
    with (
        Server(STUDY, port=0) as server,
        chromium.person(viewport={"width": 1100, "height": 720}) as researcher,
        chromium.person(viewport={"width": 375, "height": 760}) as speaker,
    ):
        server.recogniser_ready.wait()
        page, phone = researcher.page, speaker.page
        page.goto(server.dashboard_url)
        page.get_by_role("link", name="Study", exact=True).click()
        preview = page.get_by_role("link", name="Preview as a speaker").evaluate("a => a.href")
        speaker.reach_first_task(preview)
        screens, samples = [phone.screenshot()], performance(vowel.prompt, MICROPHONE_HZ)
        speaker.say(samples[: MICROPHONE_HZ * 3 // 4])
        speaker.sees("a little short")
        screens.append(phone.screenshot())
        speaker.say(samples, "Record again")
        speaker.sees("Thank you, that recording is")
        save("verdicts.png", *screens, phone.screenshot())

        client = speaker.client(server.url)
        for task in others:
            say(client, task)
        client.put("visit/completion")
        page.get_by_role("link", name="Review", exact=True).click()
        page.get_by_label("Simulated").check()
        researcher.press("Search")
        page.locator("tbody a").first.click()
        page.wait_for_load_state("networkidle")
        save("review.png", page.screenshot())


def of_a_task(chromium):
    """Take the README's picture by the open link, whose pages have no banner of a preview."""
    *earlier, picture = create_study("other-study", template="quick").tasks
    with Server("other-study", port=0) as server, chromium.person() as speaker:
        speaker.reach_first_task(server.url)
        client = speaker.client(server.url)
        for task in earlier:
            say(client, task)
        speaker.page.reload()
        speaker.press("Carry on")
        speaker.sees(picture.settings.title)
        speaker.start_saying(performance(picture.prompt, MICROPHONE_HZ))
        speaker.wait(2)
        save("speaker.png", speaker.page.screenshot())


def of_the_norms(chromium):
    make_norms_and_score()
    with chromium.person(viewport=LAPTOP) as reader:
        page = reader.page
        page.goto(Path("norms/report.html").resolve().as_uri())
        page.get_by_label("Find a measure").fill("mean pitch")
        card = page.locator("article").filter(visible=True).first
        save("norms.png", between(page, page.locator("body"), card))
        page.goto(Path("P17/report.html").resolve().as_uri())
        last = page.get_by_text("percentile").nth(6)
        save("patient.png", between(page, page.locator("article h2"), last))
        page.goto(Path("P17-follow-up/report.html").resolve().as_uri())
        heading = page.locator(".over-time h2")
        save("report.png", between(page, heading, page.locator("figure").nth(5)))
    save("take.png", Path("take.png").read_bytes())


PARTS = {"study": of_the_study, "task": of_a_task, "norms": of_the_norms}

if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        sync_playwright() as playwright,
        closing(Chromium(playwright, Path(folder))) as browser,
    ):
        for part in sys.argv[1:] or PARTS:
            PARTS[part](browser)
