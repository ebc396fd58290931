"""Compressed JSON Lines and nested chats beside Hugging Face `datasets` in streaming mode.

Both sides hand every row to the loop with its text as `str`, and its messages as a list of dicts.
The peer runs both row by row and in batches, and Feedline likewise. A `string` column reaches the
loop by way of NumPy text, so the pages are also read as an `object` column, which gives `str`.
"""

import json
import os
import random
from functools import partial
from pathlib import Path

import harness

FILES, ROWS_IN_FILE, BATCH = 4, 10_000, 256
CASES = [
    ("pages", "pages", "text", False),
    ("object pages", "pages", "text", True),
    ("chats", "chats", "messages", False),
]


def write_files(folder):
    import pyarrow as pa

    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(1, 9))) for _ in range(20_000)]
    words += ["naïve", "“quoted”", "\n", '"said"']
    # Zipf's law makes the text compress about as well as prose.
    stock = rng.choices(
        words, [1 / rank for rank in rng.sample(range(1, 10**5), len(words))], k=10**6
    )

    def prose(typical_words):
        start = rng.randrange(len(stock))
        return " ".join(stock[start : start + int(typical_words * rng.lognormvariate(0, 0.8)) + 1])

    def page(number):
        return {
            "id": number,
            "text": prose(300),
            "meta": {"url": f"/{number}", "score": rng.random()},
        }

    def chat(number):
        roles = ["user", "assistant"] * rng.randint(1, 4)
        return {"id": number, "messages": [{"role": r, "content": prose(30)} for r in roles]}

    for file in range(FILES):
        numbers = range(file * ROWS_IN_FILE, (file + 1) * ROWS_IN_FILE)
        for name, make in (f"pages-{file}.jsonl.zst", page), (f"chats-{file}.jsonl", chat):
            with pa.output_stream(folder / name) as output:
                output.write("".join(json.dumps(make(n)) + "\n" for n in numbers).encode())


def counted(rows, column, batched):
    count = sum(len(row[column]) for row in rows) if batched else sum(1 for _ in rows)
    assert count == FILES * ROWS_IN_FILE
    return count


def feedline(files, column, batched, as_object=False):
    import feedline.dataset as ds

    schema = None
    if as_object:
        schema = ds.Schema()
        schema.add_column("id", "int64", [])
        schema.add_column(column, "object")

    def one_pass():
        data = ds.JsonlDataset(files, schema, ["id", column], shuffle=False, flatten=False)
        rows = (data.batch(BATCH) if batched else data).create_dict_iterator(1, output_numpy=True)
        if column == "text" and not as_object:
            rows = ({column: row[column].tolist()} for row in rows)
        return counted(rows, column, batched)

    return harness.rate(one_pass)


def hugging_face(files, column, batched):
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
    os.environ["HF_DATASETS_CACHE"] = str(harness.HOME / "hf_cache")
    import datasets

    data = datasets.load_dataset("json", data_files=files, split="train", streaming=True)
    data = data.select_columns(["id", column])
    return harness.rate(lambda: counted(data.iter(BATCH) if batched else data, column, batched))


def run():
    folder = harness.data_folder("json_files", write_files)
    for title, name, column, as_object in CASES:
        files = sorted(map(str, Path(folder).glob(f"{name}-*")))
        for batched in False, True:
            case = files, column, batched
            contestants = {
                "Feedline": partial(harness.call, feedline, *case, as_object),
                "datasets": partial(harness.call, hugging_face, *case, environment="tables"),
            }
            harness.compare(f"{title}, {'in batches' if batched else 'row by row'}", contestants)


if __name__ == "__main__":
    harness.main(run)
