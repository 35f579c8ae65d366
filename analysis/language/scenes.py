"""The content units of our two pictures, written as a user's list is.

No word is listed under two units: "man" stands for one man, however many are drawn.
"""

NO_LIST = "none"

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
