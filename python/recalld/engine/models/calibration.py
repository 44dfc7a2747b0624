"""What similarities mean for a given model.

Models differ in how alike they find unrelated texts, so no threshold is fixed. Each model is shown
these pairs, which were written by a model for this purpose: a question scores its own note as a
match, and every other note as noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PAIRS = (
    ("when is my tooth check-up", "The dentist can see me on Thursday morning for a cleaning."),
    ("what does the cat eat", "Our kitten gets wet food twice a day and a few dry biscuits."),
    ("how do we ship a release", "Tag the version, wait for the build, then deploy to production."),
    (
        "where is the holiday this summer",
        "We booked a beach house in Portugal for the July vacation.",
    ),
    (
        "how much is the monthly rent",
        "The landlord raised the price of the apartment by forty euros.",
    ),
    (
        "which instrument is she learning",
        "Her piano teacher wants twenty minutes of practice daily.",
    ),
    (
        "why was the website slow",
        "Pages took seconds to load because the server ran out of memory.",
    ),
    (
        "what should I cook tonight",
        "A quick dinner recipe: fry garlic, add tomatoes, boil the pasta.",
    ),
    ("when are taxes due", "The accountant needs last year's receipts before the filing deadline."),
    (
        "what is wrong with the car",
        "The mechanic says that the brakes and one tyre need replacing.",
    ),
    ("plan for getting fit", "Three gym workouts a week, plus a long run every Sunday."),
    (
        "who is getting married",
        "My cousin's wedding is in spring; the bride wants a small ceremony.",
    ),
    ("how often to water the plants", "The roses and the herb garden need soaking twice a week."),
    (
        "which novel did he recommend",
        "He loved that book and said the author's earlier story is better.",
    ),
    (
        "how do I reset my login",
        "Forgotten passwords can be changed from the account settings page.",
    ),
    (
        "what did the boss say about my salary",
        "My manager agreed to a pay rise after the annual review.",
    ),
    (
        "trouble sleeping at night",
        "The doctor blames my insomnia on coffee and late screens in bed.",
    ),
    (
        "when does the school term begin",
        "Classes start in September, and pupils meet their teachers first.",
    ),
    (
        "where are the backups stored",
        "A copy of the database is saved to an external disk each evening.",
    ),
    ("what time is the flight", "The plane departs at seven, so leave for the airport by four."),
)
QUESTIONS = [question for question, _ in PAIRS]
NOTES = [note for _, note in PAIRS]
COMMON_CHARACTERS = "吃买病狗钱飞駅働猫薬"
"""A model that has learnt Chinese and Japanese has a token for each. An English one has few."""


class Scale(NamedTuple):
    """Typical similarities of unrelated texts, and of a paraphrase."""

    noise: float
    match: float

    @classmethod
    def of(cls, similarities: NDArray[np.floating]) -> "Scale":
        """From every question (rows) against every note (columns)."""
        unrelated = float(similarities[~np.eye(len(similarities), dtype=bool)].mean())
        return cls(unrelated, max(float(similarities.diagonal().mean()), unrelated + 0.1))

    def apply(self, similarities: NDArray[np.float32]) -> NDArray[np.float32]:
        """About 0 for unrelated texts and 1 for a paraphrase, whatever the model."""
        return (similarities - self.noise) / (self.match - self.noise)
