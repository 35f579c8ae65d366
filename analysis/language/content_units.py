"""Lists of the people, things and actions in a picture. Light to import."""

import re
from dataclasses import dataclass
from functools import lru_cache

from speechnorms.analysis.errors import SpeechnormsError

CATEGORIES = ("people", "places", "things", "actions")
_EXAMPLE = "people: boy/lad, girl; things: kite; actions: fly/let go"
NO_LIST = "none"
NO_CONTENT_UNITS = "the manifest gives the task no list of content_units"

# These are the content units of our two pictures, written as a user's list is. No word is listed
# under two units: "man" stands for one man, however many are drawn.
SCENES = {
    "street_market": """
        people: butcher/meat seller/meat vendor,
        old woman/old lady/older woman/older lady/elderly woman/elderly lady/grandmother/grandma/
        granny/customer, girl, boy, painter/decorator, man/gentleman/guy/grandfather/grandpa,
        woman/lady/shopper/mother/mom/mum, greengrocer/grocer/vendor/seller/merchant/fruit man;
        things: dog/puppy, cat/kitten, pigeon/bird/dove, sausage/hot dog/wiener,
        ham/meat/chicken/turkey, stall/stand/booth/counter/awning, money/cash/dollar/banknote,
        cane/walking stick, balloon, clock/tower, ladder/stepladder,
        paint/bucket, brush/paintbrush, newspaper/paper, phone/cellphone/telephone/smartphone,
        bag/sack, groceries/egg/carrot/milk/bread/baguette, oranges,
        fruit/banana/watermelon/melon/apple, window/windowsill;
        actions: steal/snatch/run/make off, pay/buy/sell/purchase,
        float/fly/lose/let go/drift, painting/paints/painted, spill/tip/pour/drip/splash,
        read, talk/chat/speak, rip/tear/break/split/drop/fall out,
        tumble/roll/topple/collapse/knock
    """,
    "campsite": """
        people: man/father/dad/guy, boy, girl, woman/lady/mother/mom/mum/guitarist,
        old man/older man/elderly man/older gentleman/grandfather/grandpa,
        fisherman/fisherwoman/angler/old woman/old lady/older woman/older lady/elderly woman/
        elderly lady/grandmother/grandma, camper/person/someone/somebody;
        things: tent, peg/stake/rope/pole, stove/grill/pan/barbecue/skillet,
        sausage/hot dog/food, chair, guitar, log, fox, cooler/cool box/ice chest/icebox,
        fish, boot/shoe, rod/fishing rod/fishing pole, boat/canoe/rowboat/kayak,
        lake/pond/river/water, duck/swan/goose, owl, binoculars,
        laundry/washing/clothes/clothesline/sock, cloud/storm/lightning/thunderstorm,
        sun, mountain/hill, tree, backpack/rucksack/knapsack;
        actions: sleep/asleep/nap/doze/snore, burn/fire/flame/smoke,
        collapse/fall/trap/stuck/cave in, pull/tug/yank, play/sing/strum,
        steal/snatch/raid, fishing/fishes/fished/catch/reel, drift/float/untie/loose,
        hang/dry, watch/birdwatching/look through, rain
    """,
}


@dataclass(frozen=True, kw_only=True)
class ContentUnit:
    category: str  # one of CATEGORIES, or empty in a list without headings
    names: tuple[str, ...]  # any of them counts as a mention
    language: str = ""  # of a built-in list; a user's is taken to be in the speaker's


@lru_cache(maxsize=256)
def units_for(task: str, cell: str = "") -> tuple[ContentUnit, ...]:
    """Read the list in a manifest's `content_units` cell, or else the task's built-in one.

    The cell may also name a built-in list, or say "none". Raises a SpeechnormsError for a cell
    that cannot be read.
    """
    name = (cell.strip() or task).lower()
    if name in SCENES:
        return _parse(SCENES[name], language="en")
    return () if name == NO_LIST or not cell.strip() else _parse(cell)


def _parse(written: str, language: str = "") -> tuple[ContentUnit, ...]:
    # A line ends a unit as a comma does, unless it ends amid synonyms.
    lines = re.sub(r"\s*[/|]\s*", "/", written)
    units, category = [], ""
    for item, mark in re.findall(r"([^,;:\n]*)([,;:\n]|$)", lines):
        if mark == ":":
            category = item.strip().lower()
            if category not in CATEGORIES:
                raise SpeechnormsError(
                    f"content_units has the heading {item.strip()!r}. Use "
                    f'{", ".join(CATEGORIES)}, as in "{_EXAMPLE}".'
                )
        elif names := [n.strip().lower() for n in item.split("/") if any(map(str.isalnum, n))]:
            units.append(ContentUnit(category=category, names=tuple(names), language=language))
    if not units or (len(units) == 1 and not category):  # a lone word is a list's name, mistyped
        raise SpeechnormsError(
            f'content_units is {written.strip()!r}. Write a list such as "{_EXAMPLE}", '
            f"or one of {', '.join([*SCENES, NO_LIST])}."
        )
    return tuple(dict.fromkeys(units))
