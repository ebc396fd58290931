"""Train a classifier in JAX on tabular records that have a ragged feature.

    python examples/baskets.py

The data is synthetic, and is written to a Record file at the start. Each row is an order of 0 to 20
products. Whether it is returned follows from chance and from hidden weights, which the model finds.
"""

import argparse
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import feedline.dataset as ds

PRODUCTS, REGIONS = 200, 8
BATCH_SIZE = 250
LEARNING_RATE = 2.0


def write_orders(path: Path, count: int) -> None:
    schema = ds.Schema()
    schema.add_column("products", "int32", [], ragged_rank=1)
    schema.add_column("region", "int32", [])
    schema.add_column("discount", "float32", [], default=0.0)
    schema.add_column("returned", "bool", [])

    random = np.random.default_rng(0)
    by_product, by_region = random.normal(size=PRODUCTS), random.normal(size=REGIONS)
    with ds.RecordWriter(path, schema) as writer:
        for _ in range(count):
            products = random.integers(PRODUCTS, size=random.integers(21))
            region = random.integers(REGIONS)
            discount = random.random() if random.random() < 0.3 else None
            score = by_product[products].sum() + by_region[region] - 3 * (discount or 0)
            writer.write((products, region, discount, score > random.logistic()))


def scores(weights: dict, batch: dict) -> jax.Array:
    # A ragged batch has a power-of-two number of values, so `jit` compiles only a few shapes.
    # `segment_sum` leaves out those that are filler.
    products, rows = batch["products"], len(batch["region"])
    baskets = jax.ops.segment_sum(weights["product"][products.values], products.row_ids, rows)
    return baskets + weights["region"][batch["region"]] + weights["discount"] * batch["discount"]


def loss(weights: dict, batch: dict) -> jax.Array:
    signs = jnp.where(batch["returned"], 1, -1)
    return -jax.nn.log_sigmoid(signs * scores(weights, batch)).mean()


@jax.jit
def improved(weights: dict, batch: dict) -> dict:
    slopes = jax.grad(loss)(weights, batch)
    return jax.tree.map(lambda weight, slope: weight - LEARNING_RATE * slope, weights, slopes)


@jax.jit
def hits(weights: dict, batch: dict) -> jax.Array:
    return (scores(weights, batch) > 0) == batch["returned"]


def train(orders: ds.Dataset, epochs: int) -> None:
    training, held_out = (
        part.batch(BATCH_SIZE).with_output("jax").create_dict_iterator(num_epochs=epochs)
        for part in orders.split([0.9, 0.1])
    )
    weights = {
        "product": jnp.zeros(PRODUCTS),
        "region": jnp.zeros(REGIONS),
        "discount": jnp.zeros(()),
    }
    for epoch in range(1, epochs + 1):
        for batch in training:
            weights = improved(weights, batch)
        accuracy = jnp.concatenate([hits(weights, batch) for batch in held_out]).mean()
        print(f"Epoch {epoch}: held-out accuracy {accuracy:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--orders", type=int, default=50_000)
    options = parser.parse_args()

    ds.config.set_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "orders.record")
        write_orders(path, options.orders)
        train(ds.RecordDataset(path), options.epochs)


if __name__ == "__main__":
    main()
