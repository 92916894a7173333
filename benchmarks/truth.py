"""Whether a statement is true of a series, by plain measurements that share no code with the library.

Every rule takes a stretch of a series that has been scaled to span 0 to 1.
"""

import re

import numpy as np
import pandas as pd


def swings(part, least):
    """How many times in turn the values move up or down by `least` or more."""
    count, direction, low, high = 0, 0, part[0], part[0]
    for value in part:
        low, high = min(low, value), max(high, value)
        up, down = value - low >= least and direction < 1, high - value >= least and direction > -1
        if up or down:
            count, direction, low, high = count + 1, 1 if up else -1, value, value
    return count


def smoothed(part):
    width = max(1, len(part) // 8)
    return np.convolve(part, np.ones(width) / width, "valid")


def rises(part):
    ends = smoothed(part)
    return ends[-1] - ends[0] >= 0.05 and np.corrcoef(part, np.arange(len(part)))[0, 1] >= 0.3


def jumps(part):
    lag = max(1, len(part) // 4)
    return rises(part) and (part[lag:] - part[:-lag]).max() >= 0.6 * np.ptp(part)


def peaks(part):
    top = part.argmax()
    return part[top] - max(part[: top + 1].min(), part[top:].min()) >= max(0.05, 0.25 * np.ptp(part))


def spikes(part):
    return peaks(part) and np.mean(part > (part.max() + np.median(part)) / 2) <= 0.25


def fluctuates(part):
    return np.ptp(part) >= 0.1 and swings(part, 0.25 * np.ptp(part)) >= 3


def oscillates(part):
    return np.ptp(part) >= 0.1 and swings(part, 0.35 * np.ptp(part)) >= 4


def is_noisy(part):
    changes = np.diff(part)
    return (
        np.ptp(part) >= 0.1
        and np.mean(changes[1:] * changes[:-1] < 0) >= 0.3
        and changes.std() >= 0.5 * part.std()
    )


def mirrored(rule):
    return lambda part: rule(-part)


RULES = {
    "rise": rises,
    "fall": mirrored(rises),
    "jump": jumps,
    "drop": mirrored(jumps),
    "peak": peaks,
    "valley": mirrored(peaks),
    "spike": spikes,
    "dip": mirrored(spikes),
    "cycles": oscillates,
    "irregular": fluctuates,
    "noisy": is_noisy,
    "flat": lambda part: np.ptp(part) <= 0.25,
}
MANNERS = {
    "": lambda part: True,
    "slight": lambda part: np.ptp(smoothed(part)) <= 0.4,
    "sharp": lambda part: np.ptp(part) >= 0.4,
}


def unit(series):
    """From 0 to 1, with straight lines across gaps."""
    series = pd.Series(np.ravel(series)).interpolate(limit_direction="both").to_numpy()
    return (series - series.min()) / (np.ptp(series) or 1)


THIRDS = {"at first": (0, 1), "midway": (1, 2), "at the end": (2, 3), "throughout": (0, 3)}


def stretch(series, place):
    first, last = (len(series) * third // 3 for third in THIRDS[place])
    return series[first:last]


NOUNS = {
    "a rise": "rise",
    "a fall": "fall",
    "a jump": "jump",
    "a drop": "drop",
    "a peak": "peak",
    "a valley": "valley",
    "a spike": "spike",
    "a brief dip": "dip",
    "regular cycles": "cycles",
    "ups and downs": "irregular",
    "mostly noise": "noisy",
    "a flat line": "flat",
}
VERBS = {
    "rises": "rise",
    "falls": "fall",
    "jumps": "jump",
    "drops": "drop",
    "peaks": "peak",
    "dips": "valley",
    "spikes": "spike",
    "dips briefly": "dip",
    "oscillates": "cycles",
    "fluctuates": "irregular",
    "is noisy": "noisy",
    "stays flat": "flat",
}
CLAUSE = re.compile(f"(?:it )?({'|'.join(VERBS)})(?: (slight|sharp)ly)? ({'|'.join(THIRDS)})")


def clause_truths(text, series):
    """For each clause of a description, whether it is true. A clause that cannot be read is false."""
    series, (whole, _, rest) = unit(series), text.partition(": ")
    truths = [whole in NOUNS and RULES[NOUNS[whole]](series)]
    for clause in re.split(", | and ", rest):
        if found := CLAUSE.fullmatch(clause):
            part = stretch(series, found[3])
            truths.append(RULES[VERBS[found[1]]](part) and MANNERS[found[2] or ""](part))
        else:
            truths.append(False)
    return [bool(truth) for truth in truths]


FORMS = {
    "rise": "rising rise rises rose",
    "fall": "falling fall falls fell",
    "jump": "jump jumps jumped jumping",
    "drop": "drop drops dropped dropping",
    "peak": "peak peaks peaked",
    "valley": "valley valleys",
    "spike": "spike spikes spiked",
    "dip": "dip dips dipped",
    "cycles": "cycles cycle",
    "irregular": "irregular",
    "noisy": "noisy noise",
    "flat": "flat",
}
MEANINGS = {word: kind for kind, words in FORMS.items() for word in words.split()}


def word_truth(word, series, start, stop):
    """Whether a word is true of a token. Any word that is not listed here is false."""
    kind = MEANINGS.get(word.strip().lower())
    return kind is not None and bool(RULES[kind](unit(series)[start:stop]))
