"""A small memory, with questions that share no word with their notes. A model wrote both."""

NOTES = {
    "car.md": "# Garage\n\nThe mechanic replaced the brake pads and changed the engine oil.\n",
    "doctor.md": "# Clinic\n\nThe physician prescribed antibiotics for my sore throat and fever.\n",
    "dog.md": "# Biscuit\n\nOur puppy barks at night and chews the leash during long walks.\n",
    "trip.md": "# Lisbon\n\nThe flight leaves Friday; the hotel is booked for five nights.\n",
    "money.md": "# Bank\n\nThe mortgage payment rose after interest rates went up again.\n",
    "bread.md": "# Sourdough\n\nKnead the dough, let it rise overnight, bake in a hot oven.\n",
    "music.md": "# Band\n\nWe rehearse on Tuesdays: guitar, drums and a new singer.\n",
    "server.md": "# Outage\n\nThe database crashed because the disk filled up with logs.\n",
    "kids.md": "# School\n\nMy daughter's teacher wants her to finish the math homework.\n",
    "garden.md": "# Beds\n\nPlanted tomatoes and basil; the roses need pruning and compost.\n",
    "sport.md": "# Saturday\n\nOur soccer team scored three goals and won the league match.\n",
    "job.md": "# Interview\n\nThe recruiter offered a higher salary and a senior position.\n",
}

PARAPHRASES = {
    "automobile repair": "car.md",
    "illness and medicine": "doctor.md",
    "pet dog behaviour": "dog.md",
    "vacation travel plans": "trip.md",
    "home loan costs": "money.md",
    "how to cook pastry": "bread.md",
    "musicians practising songs": "music.md",
    "computer storage failure": "server.md",
    "child's education": "kids.md",
    "growing vegetables and flowers": "garden.md",
    "football victory": "sport.md",
    "employment wages": "job.md",
}

GIBBERISH = [
    "xqzvk wplmf",
    "asdfghjkl qwertyuiop",
    "zzzxxyy",
    "blorft snarglewump fizzquox",
    "a7f3k9 qq81z",
]

ABSENT = [
    "what is the capital of Mongolia",
    "quantum chromodynamics lattice gauge theory",
    "who painted the Sistine Chapel ceiling",
    "medieval siege weapons",
    "how do volcanoes erupt at night",
]
