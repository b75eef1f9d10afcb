"""The windows, labels and order that bert-squad trains on, derived again without its code."""

import functools
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokenizers import BertWordPieceTokenizer, Encoding

MAX_LENGTH, STRIDE, MAX_QUESTION_LENGTH = 384, 128, 64
PHILOX_ROUNDS, WORD = 7, 2**32  # as in base/philox.h
RANDOM_ORDER, RANDOM_MASKING = 1, 7  # as in base/random.h
PACKED_LENGTH, MASKED_PERCENT = 128, 15

Json = dict[str, Any]


@dataclass(frozen=True)
class Window:
    ids: list[int]
    second_segment: int  # position of the first token of type 1
    answer: tuple[int, int]  # first and last position; (0, 0) unless the window holds all of it
    targets: dict[int, int] = field(default_factory=dict)  # by position, the words to restore


@functools.lru_cache(maxsize=2)  # a context, and its latest question
def encode(tokenizer: BertWordPieceTokenizer, text: str) -> Encoding:
    return tokenizer.encode(text, add_special_tokens=False)


def question_windows(tokenizer: BertWordPieceTokenizer, context: str, qa: Json) -> Iterator[Window]:
    cls, sep = tokenizer.token_to_id("[CLS]"), tokenizer.token_to_id("[SEP]")
    question = encode(tokenizer, qa["question"]).ids
    head = [cls, *question[:MAX_QUESTION_LENGTH], sep]
    tokens = encode(tokenizer, context)
    begin = qa["answers"][0]["answer_start"]
    end = begin + len(qa["answers"][0]["text"])
    touched = [i for i, (left, right) in enumerate(tokens.offsets) if left < end and right > begin]

    room = MAX_LENGTH - len(head) - 1
    for start in range(0, len(tokens), STRIDE):
        shift = len(head) - start
        inside = start <= touched[0] and touched[-1] < start + room
        answer = (touched[0] + shift, touched[-1] + shift) if inside else (0, 0)
        yield Window([*head, *tokens.ids[start : start + room], sep], len(head), answer)
        if start + room >= len(tokens):
            return


def questions(train_file: Path, vocab_file: Path) -> Iterator[tuple[Json, list[Window]]]:
    """Yields each answerable question as a paragraph of its own, with its windows."""
    tokenizer = BertWordPieceTokenizer(str(vocab_file), lowercase=True)
    articles = json.loads(train_file.read_bytes())["data"]
    paragraphs = (paragraph for article in articles for paragraph in article["paragraphs"])
    for context, qa in ((p["context"], qa) for p in paragraphs for qa in p["qas"] if qa["answers"]):
        yield {"context": context, "qas": [qa]}, list(question_windows(tokenizer, context, qa))


def take_windows(train_file: Path, vocab_file: Path, count: int) -> tuple[Json, list[Window]]:
    """Returns a data set of the file's first questions that has `count` windows, and those."""
    taken, windows = [], list[Window]()
    for paragraph, more in questions(train_file, vocab_file):
        if len(windows) + len(more) <= count:
            taken.append(paragraph)
            windows += more
        if len(windows) == count:
            return {"data": [{"paragraphs": taken}]}, windows
    raise SystemExit(f"{train_file} has under {count} windows. Lower --steps or --batch.")


def random_bits(seed: int, counter: tuple[int, int, int, int]) -> int:
    key_high, key_low = divmod(seed, WORD)
    a, b, c, d = counter
    for _ in range(PHILOX_ROUNDS):
        first, second = divmod(0xD2511F53 * a, WORD), divmod(0xCD9E8D57 * c, WORD)
        a, b, c, d = second[0] ^ b ^ key_low, second[1], first[0] ^ d ^ key_high, first[1]
        key_low, key_high = (key_low + 0x9E3779B9) % WORD, (key_high + 0xBB67AE85) % WORD
    return a * WORD + b


def mask(tokenizer: BertWordPieceTokenizer, text: list[int], index: int, seed: int) -> Window:
    """Masks as data/windows/epochs.c does in the first epoch."""
    cls, sep, masked = map(tokenizer.token_to_id, ("[CLS]", "[SEP]", "[MASK]"))
    draws = (random_bits(seed, (draw, index, 0, RANDOM_MASKING)) for draw in itertools.count())
    ids, targets = [cls, *text, sep], dict[int, int]()
    places = [place for place in range(1, len(ids)) if ids[place] != sep]
    wanted = -(-len(places) * MASKED_PERCENT // 100)
    for seen, place in enumerate(places):
        if next(draws) % (len(places) - seen) < wanted - len(targets):
            targets[place], tenth = ids[place], next(draws) % 10
            if tenth <= 8:
                ids[place] = masked if tenth < 8 else next(draws) % tokenizer.get_vocab_size()
    return Window(ids, len(ids), (0, 0), targets)


def pack_windows(
    train_file: Path, vocab_file: Path, count: int, seed: int
) -> tuple[Json, list[Window]]:
    """Returns a data set of the file's first contexts that has `count` windows, and those."""
    tokenizer = BertWordPieceTokenizer(str(vocab_file), lowercase=True)
    room, sep = PACKED_LENGTH - 2, tokenizer.token_to_id("[SEP]")
    articles = json.loads(train_file.read_bytes())["data"]
    taken, tokens = [], list[int]()
    for context in dict.fromkeys(p["context"] for a in articles for p in a["paragraphs"]):
        more = [sep] * bool(tokens) + encode(tokenizer, context).ids
        if len(tokens) + len(more) <= count * room:
            taken.append({"text": context})
            tokens += more
        if len(tokens) > (count - 1) * room:
            texts = (tokens[start : start + room] for start in range(0, len(tokens), room))
            return {"data": taken}, [mask(tokenizer, t, i, seed) for i, t in enumerate(texts)]
    raise SystemExit(f"{train_file} has under {count} windows. Lower --steps or --batch.")


def first_epoch(windows: list[Window], batch: int, seed: int) -> list[list[Window]]:
    """Shuffles as data/windows/epochs.c does, and cuts the result into batches."""
    order = list(windows)
    for i in range(len(order)):
        other = random_bits(seed, (i, 0, 0, RANDOM_ORDER)) % (i + 1)
        order[i], order[other] = order[other], order[i]
    return [order[start : start + batch] for start in range(0, len(order), batch)]
