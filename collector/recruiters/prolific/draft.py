"""An offer as the study that Prolific is asked to make."""

import html
import math
import re

from speechnorms.collector.recruiters.platform import Offer
from speechnorms.collector.recruiters.prolific.arrivals import QUERY


def study_of(offer: Offer) -> dict[str, object]:
    paragraphs = re.split(r"\n\s*\n", offer.description.strip())
    least_allowed = math.ceil(2 + 2 * offer.minutes + 2 * math.sqrt(offer.minutes))
    code = {
        "code": offer.completion_code,
        "code_type": "COMPLETED",
        "actions": [{"action": "MANUALLY_REVIEW"}],  # a code proves no work
    }
    study: dict[str, object] = {
        "name": offer.title,
        "internal_name": offer.key,
        "description": "".join(f"<p>{html.escape(text, quote=False)}</p>" for text in paragraphs),
        "external_study_url": f"{offer.url}?{QUERY}",
        "prolific_id_option": "url_parameters",
        "total_available_places": offer.places,
        "reward": offer.reward_cents,
        "estimated_completion_time": offer.minutes,
        # Retakes and slow uploads must not time anyone out.
        "maximum_allowed_time": least_allowed + 30,
        "completion_codes": [code],
        "device_compatibility": ["desktop", "tablet", "mobile"],
        "peripheral_requirements": ["microphone"],
    }
    return study | ({"project": offer.project} if offer.project else {})
